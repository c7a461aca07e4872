#include "store/outage/share.hpp"

#include <algorithm>
#include <cmath>

namespace ratewell::outage {
namespace {

constexpr Amount whole_share = 1'000'000'000;

Quota share_quota(Quota quota) {
  quota.period = quota.window();
  quota.count = quota.capacity = whole_share;
  quota.is_rate_free = false;
  return quota;
}

}  // namespace

Micros Share::wait(const Quota& quota, Time now) const {
  if (fraction >= 1) return Micros::zero();
  if (quota.is_concurrent()) return remaining(quota, now) > 0 ? Micros::zero() : Slots::retry_hint;
  return time_to_fall_to(whole_share - 1, admitted, share_quota(quota), now);
}

Amount Share::remaining(const Quota& quota, Time now) const {
  if (fraction >= 1) return quota.capacity;
  if (quota.is_concurrent()) {
    const double size = std::ceil(fraction * static_cast<double>(quota.capacity));
    return std::max<Amount>(static_cast<Amount>(size) - used(admitted, quota, now), 0);
  }
  const Amount left = std::max<Amount>(whole_share - used(admitted, share_quota(quota), now), 0);
  return std::min(static_cast<Amount>(std::ceil(static_cast<double>(left) / whole_share * fraction *
                                                static_cast<double>(quota.capacity))),
                  quota.capacity);
}

void Share::take(const Demand& demand, Time ends_at, Time now) {
  Demand own = scaled(demand);
  own.cost = std::min(own.cost, own.quota.debt_ceiling() - used(admitted, own.quota, now));
  if (own.cost <= 0) return;
  // A fixed window must end with the limit's own, not a period after this request.
  if (auto* window = std::get_if<FixedWindow>(&admitted))
    return window->write_back(own.cost, ends_at, own.quota, now);
  change(Operation::charge, {&own, &admitted}, now);
}

void Share::refund(const Demand& demand, Time now) {
  const Demand own = scaled(demand);
  change(Operation::refund, {&own, &admitted}, now);
}

void Share::undo(const Demand& demand, Receipt receipt, Time now) {
  const Demand own = scaled(demand);
  if (own.quota.algorithm == Algorithm::sliding_log)
    receipt.mark =
        round_up(receipt.charged_at + own.quota.period, SlidingLog::granularity(own.quota));
  change(Operation::undo, {&own, &admitted, &receipt}, now);
}

Demand Share::scaled(const Demand& demand) const {
  const double size = fraction * static_cast<double>(std::max<Amount>(demand.quota.capacity, 1));
  const double cost = std::ceil(static_cast<double>(demand.cost) * whole_share / size);
  return {share_quota(demand.quota), static_cast<Amount>(std::min<double>(cost, max_used))};
}

}  // namespace ratewell::outage
