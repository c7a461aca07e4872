#pragma once

#include <cstddef>

#include "model/job.hpp"

namespace ratewell {

/// The list of the reservations that are open under this charge's rate.
Charge open_list_of(const Charge& own);
/// The record of a reservation under this charge's limit.
Charge record_of(const Charge& own, const Hold* hold);

/// A reservation's part in a job, under one limit: the charge of a rate if there is one, then the
/// slots, then the record. Under a concurrency limit, its own charge is that of the slots.
class ReservationCharges {
 public:
  ReservationCharges(const Charge& own, const Hold& hold);
  ReservationCharges(const ReservationCharges&) = delete;
  ReservationCharges& operator=(const ReservationCharges&) = delete;

  void add_to(Job& job) const;

  [[nodiscard]] std::size_t size() const { return hold_.has_rate ? 3 : 2; }

 private:
  Hold hold_;
  Charge own_;
  Charge open_list_;
  Charge record_;
};

/// What Redis has done to the rate of a settlement.
inline Correction correction_of(const Job& job, const Reserved& reserved) {
  return Correction::of(job.excess, job.charge(0).demand.quota, reserved,
                        job.receipts.empty() ? nullptr : job.receipts.data());
}

/// Where a reservation's charges start in a job, given the position of its record.
inline std::size_t first_of_reservation(const Job& job, std::size_t record) {
  return record - (job.charge(record).hold->has_rate ? 2 : 1);
}

}  // namespace ratewell
