#pragma once

#include <cstddef>

#include "store/outage/fleet.hpp"
#include "store/outage/replicas.hpp"

namespace ratewell::outage {

/// Keeps reservations while Redis fails. Thread-safe.
///
/// The replica of a record changes in place, and the replica of its slots has the ledger. What a
/// reservation takes from a rate goes through that rate's own ledger, as any check's charge does.
class Reservations {
 public:
  Reservations(Replicas& replicas, const Fleet& fleet) : replicas_(replicas), fleet_(fleet) {}

  /// For a check that has been admitted here, with room for its states and their shards locked.
  /// Returns its entry in the ledger.
  LedgerRef open(const Job& job, std::size_t record, bool may_have_run, Time now);
  /// For the undo of such a check. False if Redis may have heard of it.
  bool withdraw(const Job& job);

  /// Renews or settles, and fills in the job's verdict. Returns what is left to charge to the rate.
  Amount amend(Job& job, bool may_have_run);

  // What became of a write-back.
  void on_arrived(const Job& job);
  void on_unsent(const Job& job, bool may_have_run);

 private:
  class Amendment;

  Replicas::Slot& replica_of(const Charge& charge);
  template <class Change>
  void change_entry(const Job& job, const Change& change);

  Replicas& replicas_;
  const Fleet& fleet_;
};

}  // namespace ratewell::outage
