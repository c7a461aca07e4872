#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "base/read_mostly_lock.hpp"
#include "model/overrides/override_index.hpp"
#include "model/subject.hpp"
#include "ratewell/clock.hpp"

namespace ratewell {

inline constexpr std::size_t max_overrides = 200'000;

/// This process's copy of the overrides, which every check reads. Thread-safe.
class OverrideTable {
 public:
  OverrideTable(std::string_view key_secret, std::shared_ptr<const Clock> clock);

  /// The same on every store with the same secret, so that overrides can move between them.
  const Digester digest;
  const Digester quick_digest;

  /// The store's time.
  [[nodiscard]] Time now() const { return clock_->now() + lead_.load(); }
  void set_time(Time now) { lead_ = now - clock_->now(); }

  /// Each replaces any other with its id. One that has ended only removes that.
  void apply(std::vector<OverrideRecord> records);

  [[nodiscard]] bool is_empty() const { return is_empty_.load(std::memory_order_acquire); }

  /// These may include some that have ended.
  void find(const std::optional<IpAddress>& ip, HintOf hint_of, OverrideCandidates& found) const;
  [[nodiscard]] std::set<std::vector<std::string>> name_sets() const;

  /// Null unless it is in force.
  [[nodiscard]] SharedOverride find(OverrideId id) const;
  /// Those in force that were created before a time, newest first.
  [[nodiscard]] std::vector<SharedOverride> list(
      Time before = never_ends, std::size_t most = std::numeric_limits<std::size_t>::max()) const;

  struct Counts {
    /// In the order of `OverrideAction`.
    std::array<std::size_t, override_actions.size()> by_action{};
    std::size_t total = 0;
  };
  /// Of those in force.
  [[nodiscard]] Counts counts() const;

 private:
  using Stamp = std::pair<Time, OverrideId>;

  void remove(OverrideId id);

  std::shared_ptr<const Clock> clock_;
  std::atomic<Micros> lead_{};
  std::atomic<bool> is_empty_ = true;

  mutable ReadMostlyLock lock_;
  OverrideIndex index_;
  absl::flat_hash_map<OverrideId, SharedOverride> by_id_;
  absl::btree_set<Stamp, std::greater<>> by_creation_;
  absl::btree_set<Stamp> by_end_;
  Counts counts_;
};

}  // namespace ratewell
