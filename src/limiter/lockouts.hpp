#pragma once

#include <cstddef>
#include <map>

#include "model/job_group.hpp"
#include "model/plan.hpp"

namespace ratewell {

/// One call's dealings with lockouts, for the charges of its plan that have a policy.
///
/// Whether a subject is locked out is asked in the same job as its limit, so that the two are one
/// verdict. A denial that earns a lockout starts it with a further job.
class Lockouts {
 public:
  /// Adds the question to a job, after the limit's own charges.
  void ask(Job& job, const Plan& plan, std::size_t position);
  /// Takes in the readings of the limit's own charge and of that question.
  void learn(const Job& job, std::size_t first, std::size_t question, const Plan& plan,
             std::size_t position, LimitDecision& limit);

  /// Adds a job for each lockout that has been earned.
  void add_starts(JobGroup& jobs) const;
  /// One that could not be stored leaves a plain denial.
  static void on_started(const Job& job, PlannedCharge& planned, LimitDecision& limit);

 private:
  /// By position in the plan. Jobs point to them.
  std::map<std::size_t, Charge> charges_;
};

}  // namespace ratewell
