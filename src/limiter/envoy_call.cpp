#include "limiter/envoy_call.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "limiter/refused_hits.hpp"

namespace ratewell {
namespace {

bool counts_refused_hits(const PlannedCharge& planned) {
  return planned.refused_hits != RefusedHits::ignored && planned.charge.demand.cost == 0;
}

}  // namespace

void EnvoyCall::judge() {
  for (std::size_t i = 0; i < plan.charges.size(); ++i) {
    const PlannedCharge& planned = plan.charges[i];
    // What was spent is recorded even if nobody waits for the answer any longer.
    if (planned.needs_store_as(Role::spent)) add_job(i, Operation::check).deadline = Instant::max();
    if (planned.needs_store_as(Role::any_of) || planned.needs_store_as(Role::look)) add_question(i);
  }
  run_jobs([this](JobGroup::Members jobs) { on_prechecks(std::move(jobs)); });
}

void EnvoyCall::add_question(std::size_t position) {
  const PlannedCharge& planned = plan.charges[position];
  Job& job = add_job(position, goes_ahead() ? Operation::check : Operation::peek);
  if (counts_refused_hits(planned))
    job.add(refused_hits_.emplace_front(on_refused_hits(planned.charge)));
}

Reading EnvoyCall::reading_of(const JobGroup::Member& job) const {
  const PlannedCharge& planned = plan.charges[job.index];
  if (!counts_refused_hits(planned)) return job.readings[0];
  return with_refused_hits(job.readings[0], job.readings[1], planned.charge.demand.quota);
}

void EnvoyCall::on_prechecks(JobGroup::Members jobs) {
  prechecks_ = std::move(jobs);
  std::optional<bool> any_fits;
  for (const JobGroup::Member& job : prechecks_) {
    merge_status(job);
    report(job.index, reading_of(job));
    const bool fits = job.accepted && limit_at(job.index).allowed();
    if (plan.charges[job.index].role == Role::any_of) {
      any_fits = any_fits.value_or(false) || fits;
    } else if (!fits) {
      deny();
    }
  }
  if (any_fits == false) deny();
  Call::judge();
}

void EnvoyCall::follow_up(std::size_t position) {
  const PlannedCharge& planned = plan.charges[position];
  if (planned.needs_store_as(Role::refunded)) {
    add_job(position, goes_ahead() ? Operation::refund : Operation::peek);
  }
  if (planned.needs_store_as(Role::shadow) && counts_refused_hits(planned) && !has_failed())
    return add_question(position);
  const auto precheck = std::ranges::find(prechecks_, position, &JobGroup::Member::index);
  if (precheck == prechecks_.end()) return Call::follow_up(position);
  if (precheck->failure) return;
  if (planned.role == Role::spent && !precheck->accepted) {
    add_job(position, Operation::charge);
    // The wait is now longer than the check said.
    add_job(position, Operation::peek).deadline = Instant::max();
  }
  const bool took = precheck->operation == Operation::check && precheck->accepted &&
                    planned.charge.demand.cost > 0;
  if (planned.role == Role::any_of && took && !goes_ahead()) {
    add_job(position, Operation::undo).receipts = {precheck->readings[0].receipt};
  }
}

void EnvoyCall::on_followed_up(const JobGroup::Member& job) {
  const PlannedCharge& planned = plan.charges[job.index];
  if (planned.role == Role::shadow) {
    Call::on_followed_up(job);
    if (!job.failure && counts_refused_hits(planned)) report(job.index, reading_of(job));
    return;
  }
  if (planned.role == Role::any_of) {
    // An undo that fails leaves a charge behind, which only errs against the caller.
    if (job.failure) return;
    limit_at(job.index).remaining += planned.charge.demand.cost;
    limit_at(job.index).used = job.readings[0].used;
    return;
  }
  merge_status(job);
  if (planned.role == Role::refunded) {
    report(job.index, job.readings[0]);
    limit_at(job.index).verdict = Allowed{};
  } else if (!job.accepted) {
    // What was spent and did not fit stays a denial, even if the peek now passes.
    report(job.index, job.readings[0]);
  }
}

void EnvoyCall::conclude() {
  ignore_refused_alternatives();
  if (has_failed() || !add_recordings()) return Call::conclude();
  // The reply waits, so that the next look sees them. Their failure does not change the verdict.
  run_jobs([this](const JobGroup::Members& /*jobs*/) { Call::conclude(); });
}

bool EnvoyCall::add_recordings() {
  bool has_added = false;
  for (std::size_t i = 0; i < plan.charges.size(); ++i) {
    if (plan.charges[i].is_unjudged || (goes_ahead() && limit_at(i).allowed())) continue;
    if (const auto recording = recording_of(plan.charges[i], limit_at(i))) {
      add_job(i, recording->operation, refused_hits_.emplace_front(recording->charge));
      has_added = true;
    }
  }
  return has_added;
}

/// Alternatives that refuse have no bearing on the verdict, unless all do. Then the one with the
/// shortest wait has.
void EnvoyCall::ignore_refused_alternatives() {
  LimitDecision* soonest = nullptr;
  const auto wait_of = [](const LimitDecision& limit) {
    return limit.retry_after().value_or(Millis::max());
  };
  for (const JobGroup::Member& job : prechecks_) {
    if (plan.charges[job.index].role != Role::any_of) continue;
    LimitDecision& limit = limit_at(job.index);
    limit.shadow = !limit.allowed();
    if (soonest == nullptr || wait_of(limit) < wait_of(*soonest)) soonest = &limit;
  }
  if (soonest != nullptr) soonest->shadow = false;
}

}  // namespace ratewell
