#include "limiter/reservations.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ratewell {

void CallReservation::add_charge(Job& job, const Plan& plan, std::size_t position) {
  const Charge& own = plan.charges[position].charge;
  if (const auto hold = plan.hold_of(plan.charges[position]))
    return charges_.try_emplace(position, own, *hold).first->second.add_to(job);
  job.add(own);
  // Or else a reservation from before the reset would give back what others take after it.
  if (job.operation == Operation::reset && !own.demand.quota.is_concurrent())
    job.add(open_lists_[position] = open_list_of(own));
}

std::size_t CallReservation::charges_at(std::size_t position) const {
  const auto found = charges_.find(position);
  return found != charges_.end() ? found->second.size() : 1 + open_lists_.count(position);
}

MaybeFailed conflict_with(const Reading& record, const Charge& own) {
  if (record.phase != ReservationPhase::open) {
    return Failed{
        Cause::conflict,
        fmt::format("this reservation has {} under limit '{}'; use a new id",
                    record.phase == ReservationPhase::settled ? "been settled" : "expired",
                    own.name)};
  }
  if (record.used == own.demand.cost) return std::nullopt;
  return Failed{Cause::conflict,
                fmt::format("this reservation is open under limit '{}' at a cost of {}, not {}; "
                            "settle it, or use a new id",
                            own.name, record.used, own.demand.cost)};
}

Reading repeated(Reading own, const Reading& record, const Demand& demand) {
  own.wait = Micros::zero();
  const Quota& quota = demand.quota;
  if (quota.algorithm == Algorithm::leaky_bucket && demand.cost > 0) {
    const Wide drain = floor_div(Wide(demand.cost) * quota.period.count(), quota.refill());
    own.delay = micros(std::max<Wide>(record.reset_after.count() - drain, 0));
  }
  return own;
}

}  // namespace ratewell
