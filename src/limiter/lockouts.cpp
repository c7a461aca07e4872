#include "limiter/lockouts.hpp"

#include <algorithm>

namespace ratewell {
namespace {

void report_lockout(const Reading& lockout, bool is_denial, LimitDecision& limit) {
  const auto left = std::chrono::ceil<Millis>(lockout.reset_after);
  limit.remaining = 0;
  limit.reset_after = std::max(limit.reset_after, left);
  if (!is_denial) return;
  limit.reason = Reason::lockout;
  if (const auto own_wait = limit.retry_after()) limit.verdict = Later{std::max(*own_wait, left)};
}

/// Not for a share, a failure policy, a delay, full memory or a cost that can never fit.
bool is_denied_by_own_use(const Reading& reading, const Demand& demand) {
  return !reading.is_overcounted && demand.cost <= demand.quota.capacity &&
         reading.used + demand.cost > demand.quota.capacity;
}

}  // namespace

void Lockouts::ask(Job& job, const Plan& plan, std::size_t position) {
  job.add(charges_[position] = plan.charges[position].lockout_charge());
}

void Lockouts::learn(const Job& job, std::size_t first, std::size_t question, const Plan& plan,
                     std::size_t position, LimitDecision& limit) {
  const PlannedCharge& planned = plan.charges[position];
  const Reading& own = job.readings[first];
  const Reading& answer = job.readings[question];
  if (answer.used > 0) return report_lockout(answer, decides(job.operation), limit);
  if (job.operation != Operation::check || !is_denied_by_own_use(own, planned.charge.demand))
    return;
  if (limit.retry_after() <= plan.patience) return;
  const auto ordinal = Lockout::next_ordinal(answer.receipt.fraction);
  if (!ordinal) return;
  const LockoutPolicy& policy = *planned.lockout;
  charges_.at(position).demand = {Lockout::quota_of(policy, policy.length_of(*ordinal)),
                                  2 * *ordinal};
}

void Lockouts::add_starts(JobGroup& jobs) const {
  for (const auto& [position, charge] : charges_) {
    if (charge.demand.starts_lockout()) jobs.add(position, Operation::charge).add(charge);
  }
}

void Lockouts::on_started(const Job& job, PlannedCharge& planned, LimitDecision& limit) {
  // It is refused if another request has just started the same lockout.
  if (job.failure || job.readings[0].used == 0) return;
  planned.has_locked_out = job.accepted;
  report_lockout(job.readings[0], /*is_denial=*/true, limit);
}

}  // namespace ratewell
