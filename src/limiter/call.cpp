#include "limiter/call.hpp"

#include <algorithm>
#include <utility>

namespace ratewell {
namespace {

Millis rounded_up(Micros duration) { return std::chrono::ceil<Millis>(duration); }

LimitDecision describe(const Charge& charge, bool goes_ahead) {
  const Reading& reading = charge.reading;
  LimitDecision limit{.name = std::string(charge.limit == callers_limit ? "caller" : charge.limit),
                      .verdict = Never{},
                      .limit = charge.demand.quota.capacity,
                      .remaining = reading.remaining,
                      .reset_after = rounded_up(reading.reset_after),
                      .window = rounded_up(charge.demand.quota.window())};
  if (reading.wait == Micros::zero()) {
    limit.verdict = Allowed{goes_ahead ? rounded_up(reading.delay) : Millis::zero()};
  } else if (reading.wait) {
    limit.verdict = Later{rounded_up(*reading.wait)};
  }
  return limit;
}

LimitDecision describe(Unjudged::Denial denial) {
  return {.name = denial.limit->name,
          .verdict = Never{},
          .limit = denial.limit->quota.capacity,
          .window = rounded_up(denial.limit->quota.window()),
          .missing = std::move(denial.missing)};
}

/// Never outranks later, and the longest wait or delay is the one that counts.
decltype(Decision::verdict) combine(const std::vector<LimitDecision>& limits) {
  Millis wait{};
  Millis delay{};
  for (const LimitDecision& limit : limits) {
    const auto retry_after = limit.retry_after();
    if (!retry_after) return Never{};
    wait = std::max(wait, *retry_after);
    if (const auto* allowed = std::get_if<Allowed>(&limit.verdict)) {
      delay = std::max(delay, allowed->delay);
    }
  }
  if (wait > Millis::zero()) return Later{wait};
  return Allowed{delay};
}

}  // namespace

void Call::start(Operation asked, const Request& request, const RuleSet& rules,
                 const Digester& digest, Store& store) {
  operation = asked;
  auto unjudged = resolve(rules, digest, request, *this);
  if (!unjudged) return fail(unjudged.failure());
  unjudged_ = std::move(*unjudged);
  // The request is already denied, so the other limits are only asked what they hold.
  if (!unjudged_.denials.empty()) operation = Operation::peek;
  if (charges.empty()) {
    accepted = true;
    return finish();
  }
  store.submit(*this);
}

void Call::finish() { deliver(decide()); }

Decision Call::decide() {
  if (failure) return {std::move(*failure)};
  if (operation == Operation::charge && !accepted) {
    return {
        bad_request("the charge was not recorded: a debt may reach 10^13, or leave a bucket 20 "
                    "years from full, and no more")};
  }

  Decision decision{
      .verdict = Never{}, .degraded = degraded, .skipped = std::move(unjudged_.skipped)};
  decision.limits.reserve(charges.size() + unjudged_.denials.size());
  auto denial = unjudged_.denials.begin();
  for (std::size_t i = 0; i <= charges.size(); ++i) {
    for (; denial != unjudged_.denials.end() && denial->position == i; ++denial) {
      decision.limits.push_back(describe(std::move(*denial)));
    }
    if (i < charges.size()) {
      decision.limits.push_back(describe(charges[i], accepted && unjudged_.denials.empty()));
    }
  }
  decision.verdict = combine(decision.limits);
  return decision;
}

}  // namespace ratewell
