#pragma once

#include <cstdint>
#include <span>

#include "ratewell/options.hpp"
#include "store/outage/fleet.hpp"
#include "store/outage/replicas.hpp"
#include "store/outage/reservations.hpp"

namespace ratewell::outage {

/// Answers for Redis while it fails, as each limit's `on_store_failure` says. Thread-safe.
class Fallback {
 public:
  explicit Fallback(const Options& options);

  Fleet fleet;
  Replicas replicas;
  Reservations reservations{replicas, fleet};

  /// Takes in a job that Redis decided, with the state that each of its charges left. If Redis
  /// admitted it only for lack of the ledger, it becomes a denial.
  void learn(Job& job, std::span<State* const> states, Time ran_at, std::uint64_t id_at_sending);

  /// Fills in the job's results, and does not finish it. Any doubts must be settled later.
  Doubts decide(Job& job, bool may_have_run);

  enum class Undone : std::uint8_t { done, is_in_flight, is_in_redis };
  /// For the undo of one charge, or of one reservation under one limit, that was made here.
  Undone undo(Job& job);

 private:
  struct Place;

  [[nodiscard]] OnStoreFailure policy_of(const Charge& charge) const {
    return charge.on_store_failure.value_or(default_policy_);
  }
  void learn_amendment(Job& job, std::span<State* const> states, Time ran_at);
  void cancel_reservations(Job& job);
  void amend(Job& job, bool may_have_run);
  Doubts decide_charges(Job& job, bool may_have_run);
  Undone undo_use(const Charge& charge, std::uint64_t use);
  void look_up(const Job& job, Place& place, Time now) const;
  bool reserve_room(Job& job, std::span<Place> places, Time now);
  Doubts record_all(Job& job, std::span<Place> places, bool may_have_run, Time now);
  std::uint64_t record(const Job& job, Place& place, bool may_have_run, Time now);
  std::uint64_t take(const Charge& charge, Place& place, bool may_have_run, Time now);
  static Reading reading_of(const Job& job, const Place& place, Time now);

  OnStoreFailure default_policy_;
};

}  // namespace ratewell::outage
