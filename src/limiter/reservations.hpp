#pragma once

#include <cstddef>
#include <map>

#include "model/plan.hpp"
#include "model/reservation_charges.hpp"

namespace ratewell {

/// One call's dealings with its reservation, which has a record under each limit that it covers.
class CallReservation {
 public:
  /// Adds the charge at this position of the plan to a job, with what goes with it.
  void add_charge(Job& job, const Plan& plan, std::size_t position);
  /// How many charges that was.
  [[nodiscard]] std::size_t charges_at(std::size_t position) const;
  [[nodiscard]] bool covers(std::size_t position) const { return charges_.contains(position); }
  [[nodiscard]] bool empty() const { return charges_.empty(); }

 private:
  /// By position in the plan. Jobs point to them.
  std::map<std::size_t, ReservationCharges> charges_;
  std::map<std::size_t, Charge> open_lists_;
};

/// Why an id that is remembered cannot be reserved again. Nothing if this only repeats that call.
MaybeFailed conflict_with(const Reading& record, const Charge& own);

/// What a limit tells a call that repeats a reservation.
Reading repeated(Reading own, const Reading& record, const Demand& demand);

}  // namespace ratewell
