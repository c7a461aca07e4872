#include "algorithms/bucket.hpp"

#include <algorithm>

namespace ratewell {
namespace {

// A backlog is the amount used times the period. It drains by `refill` each microsecond.

Wide backlog_of(const Bucket& bucket, Time now) {
  if (bucket.full_at < now) return 0;
  return (Wide((bucket.full_at - now).count()) * bucket.refill) + bucket.fraction;
}

Wide backlog_of(Amount amount, const Quota& quota) { return Wide(amount) * quota.period.count(); }

Bucket with_backlog(Wide backlog, Amount refill, Time now) {
  if (backlog <= 0) return {};
  const Wide whole = floor_div(backlog, refill);
  return {now + micros(whole), static_cast<Amount>(backlog - (whole * refill)), refill};
}

/// A rate-free bucket takes on the quota's rate at once, and stays full at the same instant.
Bucket under(const Quota& quota, const Bucket& bucket) {
  if (!quota.is_rate_free || bucket.refill == quota.refill()) return bucket;
  return {bucket.expires_at(), 0, quota.refill()};
}

}  // namespace

Amount Bucket::used(const Quota& quota, Time now) const {
  // Only a clock that stepped back can show more than `max_used`.
  return static_cast<Amount>(std::min<Wide>(
      ceil_div(backlog_of(under(quota, *this), now), quota.period.count()), max_used));
}

Time Bucket::falls_to(Amount level, const Quota& quota, Time now) const {
  const Bucket bucket = under(quota, *this);
  const Wide excess = backlog_of(bucket, now) - backlog_of(level, quota);
  return excess > 0 ? now + micros(ceil_div(excess, bucket.refill)) : now;
}

void Bucket::take(Amount cost, const Quota& quota, Time now) {
  *this = under(quota, *this);
  // A changed rate carries over whole units, rounded against the caller.
  const Wide ahead =
      refill == quota.refill() ? backlog_of(*this, now) : backlog_of(used(quota, now), quota);
  *this = with_backlog(ahead + backlog_of(cost, quota), quota.refill(), now);
}

void Bucket::refund(Amount cost, const Quota& quota, Time now) {
  *this = under(quota, *this);
  *this = with_backlog(backlog_of(*this, now) - backlog_of(cost, quota), refill, now);
}

void Bucket::undo(Amount cost, const Receipt& receipt, const Quota& quota, Time now) {
  if (refill != quota.refill()) return;
  // Without the charge the bucket might have been full, and lost the refill that others have spent.
  const bool untouched = full_at == receipt.mark && fraction == receipt.fraction;
  const Micros refilling = untouched ? Micros(0) : std::max(now - receipt.charged_at, Micros(0));
  const Wide owed = backlog_of(cost, quota) - (Wide(refilling.count()) * refill);
  if (owed > 0) *this = with_backlog(backlog_of(*this, now) - owed, refill, now);
}

void Bucket::write_back(Amount cost, Time ends_at, const Quota& quota, Time now) {
  if (ends_at <= now) return;
  *this = expires_at() > now ? under(quota, *this) : Bucket{now, 0, quota.refill()};
  // A backlog that its writer never saw may have had the same refill, which is spent only once.
  const Micros left = (ends_at - now) + (full_at - now);
  const Wide undrained = std::min(backlog_of(cost, quota), Wide(left.count()) * refill);
  *this = with_backlog(
      std::min(backlog_of(*this, now) + undrained, Wide(max_debt_time.count()) * refill), refill,
      now);
}

Time Bucket::delay_falls_to(Micros delay, const Quota& quota, Time now) const {
  if (refill == quota.refill()) return std::max(now, expires_at() - delay);
  const Wide level = Wide(delay.count()) * quota.refill() / quota.period.count();
  return falls_to(static_cast<Amount>(std::min<Wide>(level, max_used)), quota, now);
}

Micros Bucket::delay_of_newest(Amount cost, const Quota& quota, Time now) const {
  return falls_to(cost, quota, now) - now;
}

}  // namespace ratewell
