#include "server/metrics/decision_counts.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace ratewell {
namespace {

// Positions in the lists of outcomes.
enum Outcome : std::uint8_t {
  allowed = 0,
  denied = 1,
  shadow_denied = 2,
  skipped = 3,
  exempt = 4,
  unjudged = 2
};

template <std::size_t Size>
void add_each(std::array<std::uint64_t, Size>& total, const std::array<std::uint64_t, Size>& more) {
  std::ranges::transform(total, more, total.begin(), std::plus());
}

}  // namespace

void DecisionCounts::add(Operation operation, const Decision& decision, Micros duration,
                         std::optional<std::string_view> counted_as) {
  durations_.observe(duration.count());
  const std::scoped_lock lock(mutex_);
  if (const Failed* failure = decision.failure()) {
    ++own_.failures.at(static_cast<std::size_t>(failure->cause));
    return;
  }
  if (decision.applied)
    ++(operation == Operation::renew ? own_.renewals : own_.settlements)
          .at(*decision.applied ? 0 : 1);
  if (!checks(operation)) return;

  const Outcome verdict = decision.allowed() ? allowed : denied;
  ++own_.requests.at(decision.limits.empty() && !decision.is_blocked ? unjudged : verdict);
  if (decision.is_blocked) ++own_.blocked;
  for (const LimitDecision& limit : decision.limits) {
    const Outcome refusal = limit.shadow ? shadow_denied : denied;
    OfLimit& counts = own_.limits[for_abseil(counted_as.value_or(limit.name))];
    ++counts.at(limit.allowed() ? allowed : refusal).at(decision.degraded ? 1 : 0);
    if (!limit.missing.empty()) ++own_.missing[limit.name];
  }
  for (const SkippedLimit& limit : decision.skipped)
    ++own_.limits[for_abseil(counted_as.value_or(limit.name))].at(limit.is_exempt ? exempt
                                                                                  : skipped)[0];
}

void DecisionCounts::add_lockout(std::string_view limit) {
  const std::scoped_lock lock(mutex_);
  ++own_.lockouts[for_abseil(limit)];
}

void DecisionCounts::add_to(Totals& totals) const {
  durations_.add_to(totals.durations);
  const std::scoped_lock lock(mutex_);
  add_each(totals.requests, own_.requests);
  totals.blocked += own_.blocked;
  add_each(totals.failures, own_.failures);
  add_each(totals.renewals, own_.renewals);
  add_each(totals.settlements, own_.settlements);
  for (const auto& [name, count] : own_.lockouts) totals.lockouts[name] += count;
  for (const auto& [name, count] : own_.missing) totals.missing[name] += count;
  for (const auto& [name, counts] : own_.limits) {
    OfLimit& total = totals.limits[name];
    for (std::size_t i = 0; i < counts.size(); ++i) add_each(total.at(i), counts.at(i));
  }
}

}  // namespace ratewell
