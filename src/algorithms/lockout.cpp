#include "algorithms/lockout.hpp"

#include <algorithm>
#include <cmath>

namespace ratewell {

Micros LockoutPolicy::length_of(Amount ordinal) const {
  using Fractional = std::chrono::duration<double, std::milli>;
  const Fractional grown = Fractional(first) * std::pow(factor, static_cast<double>(ordinal - 1));
  return std::chrono::round<std::chrono::milliseconds>(std::min<Fractional>(grown, longest));
}

Quota Lockout::quota_of(const LockoutPolicy& policy, Micros length) {
  return {.algorithm = lockout_kind,
          .count = length / std::chrono::milliseconds(1),
          .period = policy.forget_after,
          .capacity = 1};
}

std::optional<Amount> Lockout::next_ordinal(Amount step) {
  if (step > 0 && step % 2 == 0) return std::nullopt;
  return (step / 2) + 1;
}

bool Lockout::is_changed_by(Amount cost, Time now) const {
  if (now < ends_at()) return false;
  return cost == admission ? !next_ordinal(step_at(now)) : cost > step_at(now);
}

void Lockout::take(Amount cost, const Quota& quota, Time now) {
  if (!is_changed_by(cost, now)) return;
  if (cost == admission) {
    ++step;
  } else {
    *this = {now + std::chrono::milliseconds(quota.count) + quota.period, quota.period, cost};
  }
}

void Lockout::write_back(Amount other_step, Time other_forgotten_at, const Quota& quota, Time now) {
  if (other_forgotten_at <= now) return;
  if (other_forgotten_at <= forgotten_at) {
    step = std::max(step, other_step);
    return;
  }
  // None is remembered this long, unless the sender's clock was wrong.
  *this = {std::min(other_forgotten_at, now + (2 * max_period)), quota.period,
           std::max(other_step, step_at(now) / 2 * 2)};
}

}  // namespace ratewell
