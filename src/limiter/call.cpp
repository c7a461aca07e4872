#include "limiter/call.hpp"

#include <algorithm>
#include <utility>

namespace ratewell {
namespace {

Millis rounded_up(Micros duration) { return std::chrono::ceil<Millis>(duration); }

void describe(const PlannedCharge& planned, bool goes_ahead, LimitDecision& limit) {
  const Charge& charge = planned.charge;
  const Reading& reading = charge.reading;
  limit.name = planned.name;
  limit.limit = charge.demand.quota.capacity;
  limit.remaining = reading.remaining;
  limit.reset_after = rounded_up(reading.reset_after);
  limit.window = rounded_up(charge.demand.quota.window());
  limit.shadow = planned.role == Role::shadow;
  if (!planned.missing.empty()) {
    limit.missing = planned.missing;
  } else if (reading.wait == Micros::zero()) {
    limit.verdict = Allowed{goes_ahead ? rounded_up(reading.delay) : Millis::zero()};
  } else if (reading.wait) {
    limit.verdict = Later{rounded_up(*reading.wait)};
  }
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

/// Of the limits that are alternatives, those that refuse have no bearing on the verdict, unless
/// all do. Then it is the one with the shortest wait.
void excuse_alternatives(const Plan& plan, std::vector<LimitDecision>& limits) {
  LimitDecision* soonest = nullptr;
  const auto wait_of = [](const LimitDecision& limit) {
    return limit.retry_after().value_or(Millis::max());
  };
  for (std::size_t i = 0; i < limits.size(); ++i) {
    if (plan.charges[i].role != Role::any_of) continue;
    limits[i].shadow = !limits[i].allowed();
    if (soonest == nullptr || wait_of(limits[i]) < wait_of(*soonest)) soonest = &limits[i];
  }
  if (soonest != nullptr) soonest->shadow = false;
}

Failed too_much_debt() {
  return bad_request(
      "the charge was not recorded: a debt may reach 10^13, or leave a bucket 20 "
      "years from full, and no more");
}

}  // namespace

void Call::run_preliminaries() {
  refused_ = std::ranges::any_of(plan_.charges, [](const PlannedCharge& planned) {
    return planned.role != Role::shadow && !planned.missing.empty();
  });
  for (PlannedCharge& planned : plan_.charges) {
    if (planned.role == Role::spent) add_side_job(planned, Operation::check);
    if (planned.role == Role::any_of) {
      add_side_job(planned, refused_ ? Operation::peek : setting_.operation);
    }
  }
  run_side_jobs(&Call::run_enforced);
}

void Call::run_enforced() {
  std::optional<bool> any_fits;
  for (const SideJob& job : side_jobs_) {
    if (job.failure) failure = job.failure;
    degraded = degraded || job.degraded;
    if (job.planned->role == Role::any_of) {
      any_fits = any_fits.value_or(false) || job.accepted;
    } else if (!job.accepted) {
      refused_ = true;
    }
  }
  if (any_fits == false) refused_ = true;
  for (const PlannedCharge& planned : plan_.charges) {
    if (planned.role == Role::enforced && planned.missing.empty())
      charges.push_back(planned.charge);
  }
  // A request that is already denied only asks the other limits what they hold.
  operation = refused_ ? Operation::peek : setting_.operation;
  deadline = setting_.deadline;
  accepted = charges.empty();
  charges.empty() || failure ? finish() : store_->submit(*this);
}

void Call::finish() {
  if (operation == Operation::charge && !accepted && !failure) failure = too_much_debt();
  side_jobs_.clear();
  const Charge* result = charges.data();
  for (PlannedCharge& planned : plan_.charges) {
    if (!planned.missing.empty()) continue;
    if (planned.role == Role::enforced) {
      planned.charge.reading = result++->reading;
    } else {
      follow_up(planned);
    }
  }
  run_side_jobs(&Call::conclude);
}

void Call::follow_up(PlannedCharge& planned) {
  Charge& charge = planned.charge;
  if (planned.role == Role::spent) {
    if (charge.reading.wait == Micros::zero()) return;
    add_side_job(planned, Operation::charge);
    // The wait is now longer than the check said.
    add_side_job(planned, Operation::peek);
  } else if (planned.role == Role::any_of) {
    if (goes_ahead() || charge.reading.receipt.mark == Time{}) return;
    charge.demand.receipt = charge.reading.receipt;
    add_side_job(planned, Operation::undo);
  } else if (!failure) {
    const Operation own = planned.role == Role::refunded ? Operation::refund : operation;
    add_side_job(planned, goes_ahead() ? own : Operation::peek);
  }
}

void Call::conclude() {
  for (const SideJob& job : side_jobs_) {
    degraded = degraded || job.degraded;
    if (job.planned->role != Role::spent && job.planned->role != Role::refunded) continue;
    if (job.failure) failure = job.failure;
    if (job.operation == Operation::charge && !job.accepted && !failure) failure = too_much_debt();
    if (job.planned->role == Role::refunded) job.planned->charge.reading.wait = Micros::zero();
  }
  if (failure) return deliver({std::move(*failure)});

  Decision decision{.verdict = Never{}, .degraded = degraded, .skipped = std::move(plan_.skipped)};
  decision.limits.reserve(plan_.charges.size());
  for (const PlannedCharge& planned : plan_.charges) {
    describe(planned, goes_ahead(), decision.limits.emplace_back());
  }
  excuse_alternatives(plan_, decision.limits);
  decision.verdict = combine(decision.limits);
  deliver(std::move(decision));
}

void Call::add_side_job(PlannedCharge& planned, Operation side_operation) {
  SideJob& job = side_jobs_.emplace_back();
  job.call = this;
  job.planned = &planned;
  job.operation = side_operation;
  if (decides(side_operation) && planned.role != Role::spent) job.deadline = setting_.deadline;
  job.charges.push_back(planned.charge);
}

void Call::run_side_jobs(Step then) {
  if (side_jobs_.empty()) return (this->*then)();
  then_ = then;
  // One more for this function, so that the call outlives the loop.
  unfinished_ = side_jobs_.size() + 1;
  for (SideJob& job : side_jobs_) store_->submit(job);
  count_down();
}

void Call::SideJob::finish() {
  Charge& charge = planned->charge;
  if (failure) {
    accepted = false;
  } else if (operation == Operation::undo) {
    charge.reading.remaining += charge.demand.cost;
  } else if (planned->role != Role::spent || operation == Operation::check || !accepted) {
    // What was spent and did not fit stays a denial.
    charge.reading = charges.front().reading;
  }
  call->count_down();
}

void Call::count_down() {
  if (--unfinished_ == 0) (this->*then_)();
}

}  // namespace ratewell
