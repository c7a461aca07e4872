#pragma once

#include <atomic>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "io/scheduler.hpp"
#include "model/job.hpp"
#include "model/state_id.hpp"

namespace ratewell::redis {

/// When this process last changed each state, or one whose hash collides with it. Thread-safe.
class ChangeTimes {
 public:
  void note(const StateId& id, Instant now);
  [[nodiscard]] bool any_since(const StateId& id, Instant then) const;

 private:
  static constexpr std::size_t buckets = 16'384;
  std::vector<std::atomic<Instant>> latest_ = std::vector<std::atomic<Instant>>(buckets);
};

/// Answers a repeat of a check that Redis has just refused, and of the peeks that complete its
/// report, so that a flood costs Redis next to nothing. It never admits. Each event loop has its
/// own.
class DenialCache {
 public:
  /// One script call's place in time.
  struct Exchange {
    Instant sent_at;
    Instant answered_at;
    /// By Redis's clock, and somewhere between the two.
    Time ran_at;
  };

  /// Null `changes` turn it off.
  explicit DenialCache(ChangeTimes* changes) : changes_(changes) {}

  /// Fills in the job's results and returns true, if Redis would say the same again.
  bool answer(Job& job, const Scheduler& scheduler);
  /// Takes in a job that Redis decided, with the state that each of its charges left.
  void learn(const Job& job, std::span<State* const> states, const Exchange& exchange);
  /// For when Redis may no longer be there to refuse anything.
  void forget() { denials_.clear(); }

 private:
  struct Seen {
    StateId id;
    Demand demand;
    State state;
  };
  struct Denial {
    Exchange exchange;
    Instant good_until;
    /// Only a peek can have been.
    bool was_accepted;
    absl::InlinedVector<Seen, 1> seen;
  };

  void note_changes(const Job& job, Instant now);
  [[nodiscard]] bool repeats(const Job& job, const Denial& denial) const;

  ChangeTimes* changes_;
  absl::flat_hash_map<std::uint64_t, Denial> denials_;
  Instant all_expired_at_{};
};

}  // namespace ratewell::redis
