#include "model/reservation_charges.hpp"

namespace ratewell {
namespace {

/// It keeps the period, so that a limit that starts afresh has no reservations.
Charge beside(Charge own, Algorithm kind, Amount capacity, Amount cost) {
  Quota quota = own.demand.quota;
  quota.algorithm = kind;
  quota.count = quota.capacity = capacity;
  own.demand = {quota, cost};
  return own;
}

}  // namespace

Charge open_list_of(const Charge& own) { return beside(own, open_list_kind, Slots::most_open, 1); }

Charge record_of(const Charge& own, const Hold* hold) {
  Charge record = beside(own, reservation_kind, 1, own.demand.cost);
  record.hold = hold;
  return record;
}

ReservationCharges::ReservationCharges(const Charge& own, const Hold& hold)
    : hold_(hold), own_(own), open_list_(open_list_of(own)), record_(record_of(own, &hold_)) {}

void ReservationCharges::add_to(Job& job) const {
  job.add(own_);
  if (hold_.has_rate) job.add(open_list_);
  job.add(record_);
}

}  // namespace ratewell
