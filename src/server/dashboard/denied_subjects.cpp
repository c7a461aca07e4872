#include "server/dashboard/denied_subjects.hpp"

#include <algorithm>
#include <utility>

#include "model/state_id.hpp"

namespace ratewell {

void DeniedSubjects::add(const Decision& decision, const Plan& plan, Instant now) {
  if (std::ranges::all_of(decision.limits, &LimitDecision::allowed)) return;
  const auto limits = limits_by_charge(plan, decision);
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const PlannedCharge& planned = plan.charges[i];
    if (limits[i] == nullptr || limits[i]->allowed() || !planned.missing.empty()) continue;
    const Charge& charge = planned.charge;
    const std::scoped_lock lock(mutex_);
    catch_up(now);
    this_minute_.add(StateId::of(charge).high, [&] {
      return Note{std::string(planned.charge.name), planned.subject.abridged(),
                  std::string(charge.limit), charge.subject, charge.demand.quota};
    });
  }
}

void DeniedSubjects::clear() {
  const std::scoped_lock lock(mutex_);
  this_minute_ = last_minute_ = HeavyHitters<Note>(capacity);
}

void DeniedSubjects::append_to(std::vector<Entry>& entries, Instant now) {
  const std::scoped_lock lock(mutex_);
  catch_up(now);
  for (const auto* minute : {&this_minute_, &last_minute_}) {
    entries.insert(entries.end(), minute->entries().begin(), minute->entries().end());
  }
}

void DeniedSubjects::catch_up(Instant now) {
  constexpr std::chrono::minutes minute(1);
  if (now < minute_ends_at_) return;
  last_minute_ = std::exchange(this_minute_, HeavyHitters<Note>(capacity));
  minute_ends_at_ += minute;
  if (now < minute_ends_at_) return;
  last_minute_ = HeavyHitters<Note>(capacity);
  minute_ends_at_ = now + minute;
}

}  // namespace ratewell
