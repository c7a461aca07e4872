#include "algorithms/sliding_window.hpp"

#include <algorithm>

namespace ratewell {
namespace {

/// The counters as of `now`. A clock that stepped back stays in the later window.
SlidingWindow rolled(const SlidingWindow& stored, Micros period, Time now) {
  const Time faded_at = round_down(now, period) + 2 * period;
  if (faded_at <= stored.faded_at) return stored;
  return {faded_at, 0, faded_at == stored.faded_at + period ? stored.current : 0};
}

/// When `amount`, which fades out over the period before `end`, is down to `level`.
Time fades_to(Amount level, Amount amount, Time end, Micros period) {
  return end - micros(Wide(level) * period.count() / amount);
}

}  // namespace

Amount SlidingWindow::used(const Quota& quota, Time now) const {
  const SlidingWindow window = rolled(*this, quota.period, now);
  const Micros still_to_run = std::min(window.faded_at - quota.period - now, quota.period);
  const Wide carried = ceil_div(Wide(window.previous) * still_to_run.count(), quota.period.count());
  return window.current + static_cast<Amount>(carried);
}

Time SlidingWindow::falls_to(Amount level, const Quota& quota, Time now) const {
  if (used(quota, now) <= level) return now;
  const SlidingWindow window = rolled(*this, quota.period, now);
  if (window.current > level) return fades_to(level, window.current, window.faded_at, quota.period);
  return fades_to(level - window.current, window.previous, window.faded_at - quota.period,
                  quota.period);
}

void SlidingWindow::take(Amount cost, const Quota& quota, Time now) {
  *this = rolled(*this, quota.period, now);
  current += cost;
}

void SlidingWindow::refund(Amount cost, const Quota& quota, Time now) {
  *this = rolled(*this, quota.period, now);
  const Amount from_current = std::min(cost, current);
  current -= from_current;
  previous -= std::min(cost - from_current, previous);
  if (current == 0 && previous == 0) *this = {};
}

void SlidingWindow::undo(Amount cost, const Receipt& receipt, const Quota& quota, Time /*now*/) {
  if (faded_at == receipt.mark) current -= std::min(cost, current);
  if (faded_at == receipt.mark + quota.period) previous -= std::min(cost, previous);
  if (current == 0 && previous == 0) *this = {};
}

void SlidingWindow::write_back(Amount cost, Time ends_at, const Quota& quota, Time now) {
  SlidingWindow window = rolled(*this, quota.period, now);
  if (ends_at < window.faded_at - quota.period) return;
  Amount& counter = ends_at < window.faded_at ? window.previous : window.current;
  counter = std::min(counter + cost, max_used);
  *this = window;
}

}  // namespace ratewell
