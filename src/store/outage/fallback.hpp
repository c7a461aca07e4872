#pragma once

#include <cstdint>
#include <memory>

#include "ratewell/options.hpp"
#include "store/memory/memory_store.hpp"
#include "store/store.hpp"

namespace ratewell {

/// Answers for Redis while it fails, as each limit's `on_store_failure` says. Thread-safe.
class Fallback {
 public:
  explicit Fallback(const Options& options);

  /// Keeps our clock in step with Redis's, in whose time the remembered states are.
  void note_time(Time now);
  /// The state that Redis holds after a charge.
  void remember(const Charge& charge, const State& state, Time now);

  [[nodiscard]] std::size_t size() { return local_.size(); }

  /// Fills in the job's results, and does not finish it.
  void decide(Job& job);

 private:
  class FollowingClock;

  [[nodiscard]] OnStoreFailure policy_of(const Charge& charge) const {
    return charge.on_store_failure.value_or(default_policy_);
  }
  [[nodiscard]] Amount share_cost(Operation operation, const Demand& demand) const;

  OnStoreFailure default_policy_;
  std::int64_t nodes_;
  std::shared_ptr<FollowingClock> clock_;
  memory::MemoryStore local_;
};

}  // namespace ratewell
