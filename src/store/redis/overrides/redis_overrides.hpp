#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "model/overrides/override_store.hpp"
#include "store/redis/overrides/override_script.hpp"

namespace ratewell::redis {

/// Overrides in Redis, and this process's copy of them. It looks at their head a few times a
/// second, and fetches the changes when that moves.
///
/// All its commands go over one connection, so their replies reach the table in Redis's order.
class RedisOverrides final : public OverrideStore {
 public:
  RedisOverrides(Messenger& messenger, OverrideTable& table)
      : context_(messenger.context()),
        script_(messenger),
        table_(table),
        timer_(context_.scheduler.make_timer()) {}

  /// On the store's thread. Calls `on_loaded` once it has them all, or has failed for now.
  void follow(Task on_loaded);

  [[nodiscard]] bool has_loaded() const override { return has_loaded_; }
  void put(std::vector<NewOverride> overrides, Done done) override;
  void lift(OverrideId id, Done done) override;

 private:
  using Answer = OverrideScript::Answer;
  using Head = OverrideScript::Head;

  void poll();
  void fetch();
  /// True if what this process has does not lead on to what Redis has, so it must read from the
  /// start.
  bool start_over_if_need_be(const Head& head);
  void apply(Time now, std::vector<OverrideRecord> records);
  /// True for a record from before a change that this process has seen, as after a restore.
  bool holds_back(const OverrideRecord& record);
  void on_caught_up(const Head& head);
  void rest();

  Context& context_;
  OverrideScript script_;
  OverrideTable& table_;
  std::unique_ptr<Timer> timer_;
  Task on_loaded_;
  std::atomic<bool> has_loaded_ = false;

  /// The head when all its changes were last applied. Nothing after a change by this process.
  std::optional<Head> caught_up_with_ = Head();
  Instant caught_up_at_{};
  Time first_change_{};
  Time read_up_to_{};
  /// The last change by this process, which it may not have read back yet.
  Time changed_up_to_{};
  /// A change that Redis dropped before this cannot have been missed.
  Time read_from_start_at_{};
  /// While reading from the start: the copies that have not come again, and so have been lifted.
  absl::flat_hash_set<OverrideId> unconfirmed_;
  /// Copies of what Redis has lost, which are kept.
  absl::flat_hash_set<OverrideId> lost_;
  /// The latest lifts and their times, so that an old snapshot cannot undo them.
  absl::flat_hash_map<OverrideId, Time> lifted_at_;
  std::deque<OverrideId> lifts_in_order_;
};

}  // namespace ratewell::redis
