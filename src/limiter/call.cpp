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

/// Never outranks later, and the longest wait or delay is the one that counts.
decltype(Decision::verdict) combine(const std::vector<LimitDecision>& limits) {
  Millis wait{};
  Millis delay{};
  for (const LimitDecision& limit : limits) {
    if (limit.shadow) continue;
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

void Call::start(Operation asked, const Request& request, std::shared_ptr<const RuleSet> rules,
                 const Digester& digest, Store& store) {
  operation = asked;
  rules_ = std::move(rules);
  store_ = &store;
  auto asides = resolve(*rules_, digest, request, *this);
  if (!asides) return fail(asides.failure());
  asides_ = std::move(*asides);

  lacks_attribute_ =
      std::ranges::any_of(asides_.judged, [](const auto& each) { return !each.shadow; });
  // The request is already denied, so the other limits are only asked what they hold.
  if (lacks_attribute_) operation = Operation::peek;
  accepted = charges.empty();
  charges.empty() ? finish() : store.submit(*this);
}

void Call::finish() {
  if (operation == Operation::charge && !accepted && !failure) {
    failure = bad_request(
        "the charge was not recorded: a debt may reach 10^13, or leave a bucket 20 "
        "years from full, and no more");
  }
  if (failure) return deliver({std::move(*failure)});

  for (const Asides::Judged& aside : asides_.judged) {
    if (!aside.missing.empty()) continue;
    ShadowJob& job = shadows_.emplace_back();
    job.call = this;
    job.operation = goes_ahead() ? operation : Operation::peek;
    job.charges.push_back(aside.charge);
  }
  if (shadows_.empty()) return deliver(decide());
  // One more for this function, so that the call outlives the loop.
  unfinished_shadows_ = shadows_.size() + 1;
  for (ShadowJob& job : shadows_) store_->submit(job);
  on_shadow_finished();
}

void Call::on_shadow_finished() {
  if (--unfinished_shadows_ == 0) deliver(decide());
}

Decision Call::decide() {
  Decision decision{
      .verdict = Never{}, .degraded = degraded, .skipped = std::move(asides_.skipped)};
  decision.limits.reserve(charges.size() + asides_.judged.size());
  const Charge* next = charges.data();
  const auto add_charges_before = [&](std::size_t position) {
    while (next < charges.data() + position)
      decision.limits.push_back(describe(*next++, goes_ahead()));
  };

  const ShadowJob* shadow = shadows_.data();
  for (Asides::Judged& aside : asides_.judged) {
    add_charges_before(aside.position);
    aside.charge.reading.wait = std::nullopt;
    if (aside.missing.empty()) {
      const ShadowJob& job = *shadow++;
      if (job.failure) continue;
      aside.charge = job.charges.front();
      decision.degraded = decision.degraded || job.degraded;
    }
    LimitDecision& limit = decision.limits.emplace_back(describe(aside.charge, goes_ahead()));
    limit.missing = std::move(aside.missing);
    limit.shadow = aside.shadow;
  }
  add_charges_before(charges.size());
  decision.verdict = combine(decision.limits);
  return decision;
}

void Call::for_each_charge(const std::function<void(const Charge&)>& visit) const {
  std::ranges::for_each(charges, visit);
  for (const ShadowJob& job : shadows_) visit(job.charges.front());
}

}  // namespace ratewell
