#include "limiter/call.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"

namespace ratewell {
namespace {

Millis rounded_up(Micros duration) { return std::chrono::ceil<Millis>(duration); }

/// A `Never` overrides a `Later`, and the longest wait or delay is the one that counts.
decltype(Decision::verdict) combine(const std::vector<LimitDecision>& limits,
                                    std::optional<Millis> least_wait) {
  if (!least_wait) return Never{};
  Millis wait = *least_wait;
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

bool is_refused_debt(const Job& job) {
  if (job.accepted || job.operation != Operation::settle)
    return !job.accepted && job.operation == Operation::charge;
  return job.readings.back().phase == ReservationPhase::open ||
         job.readings.back().phase == ReservationPhase::expired;
}

}  // namespace

void Call::start() {
  decision_.skipped = std::move(plan.skipped);
  decision_.limits.reserve(plan.charges.size());
  for (const PlannedCharge& planned : plan.charges) {
    const Quota& quota = planned.charge.demand.quota;
    LimitDecision& limit = decision_.limits.emplace_back();
    limit.name = plan.callers_name.empty() ? planned.charge.name : plan.callers_name;
    limit.limit = quota.capacity;
    limit.concurrent = quota.is_concurrent();
    if (!limit.concurrent) limit.window = rounded_up(quota.window());
    limit.shadow = planned.role == Role::shadow;
    if (planned.missing.empty()) continue;
    limit.missing = planned.missing;
    if (!limit.shadow) deny();
  }
  if (plan.block.by) deny();
  amends(options_.operation) ? amend() : judge();
}

/// Each limit has a job of its own, since none can refuse the others.
void Call::amend() {
  for (std::size_t i = 0; i < plan.charges.size(); ++i) add_job(i, options_.operation);
  run_jobs([this](const JobGroup::Members& jobs) {
    decision_.applied = plan.is_exempt_renewal || std::ranges::any_of(jobs, &Job::accepted);
    for (const JobGroup::Member& job : jobs) {
      if (plan.charges[job.index].role == Role::enforced) merge_status(job);
      on_followed_up(job);
    }
    conclude();
  });
}

void Call::judge() {
  // A request that is already denied only asks the other limits what they hold.
  enforced_.operation = is_denied_ ? Operation::peek : options_.operation;
  for (std::size_t i = 0; i < plan.charges.size(); ++i) {
    if (plan.charges[i].needs_store_as(Role::enforced)) add_charge(enforced_, i);
  }
  enforced_.is_for_a_denial = is_denied_ && options_.operation == Operation::check;
  enforced_.deadline = options_.deadline;
  enforced_.accepted = enforced_.charges.empty();
  if (enforced_.charges.empty() || failure_) return on_enforced();
  store_.submit(enforced_);
}

void Call::on_enforced() {
  merge_status(enforced_);
  if (!enforced_.accepted && !failure_ && !reservation_.empty() && find_repeats()) {
    // It may have been refused for those alone, so the other limits are asked again.
    enforced_.charges.clear();
    enforced_.readings.clear();
    return judge();
  }
  if (!enforced_.accepted) deny();
  for (std::size_t i = 0, next = 0; i < plan.charges.size(); ++i) {
    if (plan.charges[i].needs_store_as(Role::enforced)) {
      next = report_charge(enforced_, next, i);
    } else {
      follow_up(i);
    }
  }
  if (side_jobs_.empty()) return start_lockouts();
  run_jobs([this](const JobGroup::Members& jobs) {
    for (const JobGroup::Member& job : jobs) on_followed_up(job);
    start_lockouts();
  });
}

bool Call::find_repeats() {
  bool has_found = false;
  for (std::size_t i = 0, next = 0; i < plan.charges.size(); ++i) {
    if (!plan.charges[i].needs_store_as(Role::enforced)) continue;
    const std::size_t first = next;
    next += reservation_.charges_at(i) + (plan.charges[i].asks_lockout() ? 1 : 0);
    has_found = answer_repeat(enforced_, first, i) || has_found;
  }
  return has_found;
}

bool Call::answer_repeat(const Job& job, std::size_t first, std::size_t position) {
  if (job.accepted || !decides(job.operation) || !reservation_.covers(position)) return false;
  const Reading& record = job.readings[first + reservation_.charges_at(position) - 1];
  if (record.phase == ReservationPhase::unknown) return false;
  PlannedCharge& planned = plan.charges[position];
  planned.is_repeat = true;
  report(position, repeated(job.readings[first], record, planned.charge.demand));
  if (planned.role == Role::enforced && !failure_) failure_ = conflict_with(record, planned.charge);
  return true;
}

void Call::start_lockouts() {
  if (!failure_) lockouts_.add_starts(side_jobs_);
  if (side_jobs_.empty()) return conclude();
  run_jobs([this](const JobGroup::Members& jobs) {
    for (const JobGroup::Member& job : jobs) {
      decision_.degraded = decision_.degraded || job.degraded;
      Lockouts::on_started(job, plan.charges[job.index], limit_at(job.index));
    }
    conclude();
  });
}

void Call::follow_up(std::size_t position) {
  if (failure_ || !plan.charges[position].needs_store_as(Role::shadow)) return;
  add_job(position, goes_ahead() ? options_.operation : Operation::peek);
}

void Call::on_followed_up(const JobGroup::Member& job) {
  decision_.degraded = decision_.degraded || job.degraded;
  if (!job.failure) {
    if (!answer_repeat(job, 0, job.index)) report_charge(job, 0, job.index);
    return;
  }
  plan.charges[job.index].is_unjudged = true;
  decision_.skipped.push_back({limit_at(job.index).name, "", job.failure->message});
}

void Call::conclude() {
  if (failure_) return deliver({std::move(*failure_)});
  if (!plan.reservation.id.empty()) note_reservation();
  if (plan.block.by) report_block();
  for (std::size_t i = plan.charges.size(); i-- > 0;) {
    if (is_denied_ && limit_at(i).allowed()) limit_at(i).verdict = Allowed{};
    if (plan.charges[i].is_unjudged)
      decision_.limits.erase(decision_.limits.begin() + static_cast<std::ptrdiff_t>(i));
  }
  decision_.verdict = combine(decision_.limits, plan.block.by ? plan.block.wait : Millis::zero());
  // The waits are worked out here, but the verdict is the store's.
  RATEWELL_ASSERT(decision_.allowed() == goes_ahead());
  if (is_denied_ && decision_.allowed()) decision_.verdict = Later{Millis(1)};
  deliver(std::move(decision_));
}

void Call::report_block() {
  decision_.is_blocked = true;
  for (std::size_t i = 0; i < plan.charges.size(); ++i) {
    LimitDecision& limit = limit_at(i);
    if (!plan.charges[i].is_blocked && (!plan.block.is_total || limit.shadow)) continue;
    limit.reason = Reason::blocked;
    limit.remaining = 0;
    // A shadow limit's own wait has no bearing, but its block has.
    const auto own_wait = std::exchange(limit.shadow, false) ? Millis::zero() : limit.retry_after();
    limit.verdict = Never{};
    if (!plan.block.wait || !own_wait) continue;
    limit.verdict = Later{std::max(*own_wait, *plan.block.wait)};
    limit.reset_after = std::max(limit.reset_after, *plan.block.wait);
  }
}

void Call::note_reservation() {
  if (options_.operation != Operation::check || !goes_ahead()) return;
  bool has_taken = plan.reservation.covers_rates;
  for (std::size_t i = 0; i < plan.charges.size(); ++i)
    has_taken = has_taken || (reservation_.covers(i) && limit_at(i).allowed());
  if (!has_taken) return;
  decision_.reservation = plan.reservation.id;
  decision_.ttl = rounded_up(plan.reservation.ttl);
}

void Call::merge_status(const Job& job) {
  decision_.degraded = decision_.degraded || job.degraded;
  if (job.failure) {
    failure_ = job.failure;
  } else if (is_refused_debt(job) && !failure_) {
    failure_ = bad_request(
        "the charge was not recorded: a debt may reach 10^13, or leave a bucket 20 years from "
        "full, and no more");
  }
}

Job& Call::add_job(std::size_t position, Operation operation) {
  Job& job = side_jobs_.add(position, operation, options_.deadline);
  job.is_for_a_denial =
      operation == Operation::peek && is_denied_ && options_.operation == Operation::check;
  add_charge(job, position);
  return job;
}

void Call::add_charge(Job& job, std::size_t position) {
  reservation_.add_charge(job, plan, position);
  if (plan.charges[position].asks_lockout()) lockouts_.ask(job, plan, position);
}

std::size_t Call::report_charge(const Job& job, std::size_t first, std::size_t position) {
  report(position, job.readings[first]);
  const std::size_t end = first + reservation_.charges_at(position);
  for (std::size_t i = first; i < end; ++i) {
    if (!job.readings[i].is_crowded) continue;
    LimitDecision& limit = limit_at(position);
    limit.reason = Reason::too_many_reservations;
    if (limit.allowed()) limit.verdict = Later{rounded_up(Slots::retry_hint)};
  }
  if (!plan.charges[position].asks_lockout()) return end;
  lockouts_.learn(job, first, end, plan, position, limit_at(position));
  return end + 1;
}

void Call::run_jobs(JobGroup::Continuation then) {
  side_jobs_.run([this](Job& job) { store_.submit(job); }, std::move(then));
}

void Call::report(std::size_t position, const Reading& reading) {
  LimitDecision& limit = limit_at(position);
  limit.remaining = reading.remaining;
  limit.used = reading.used;
  limit.reset_after = rounded_up(reading.reset_after);
  if (!reading.wait) {
    limit.verdict = Never{};
  } else if (*reading.wait == Micros::zero()) {
    limit.verdict = Allowed{rounded_up(reading.delay)};
  } else {
    limit.verdict = Later{rounded_up(*reading.wait)};
  }
}

}  // namespace ratewell
