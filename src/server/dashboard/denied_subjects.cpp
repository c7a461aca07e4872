#include "server/dashboard/denied_subjects.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "model/state_id.hpp"
#include "rules/envoy/resolve.hpp"

namespace ratewell {
namespace {

/// A value may be a key, so a short one shows at most its first character.
std::string masked(std::string_view name, std::string_view value) {
  if ((name == "ip" || name == "remote_address") && IpAddress::parse(value))
    return printable(value);
  const auto hint = [](std::string_view part) { return printable(part) == part ? part : ""; };
  return fmt::format("{}***{}", hint(value.substr(0, value.size() >= 5 ? 1 : 0)),
                     hint(value.size() >= 16 ? value.substr(value.size() - 3) : ""));
}

}  // namespace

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

std::string masked_text(const DeniedSubjects::Note& note) {
  std::string text;
  std::string_view entry_key;
  for (auto [name, value] : note.subject.parts()) {
    // Envoy's subject is the domain, and then each entry's key and value apart.
    if (note.state_name == envoy::state_name) {
      if (name == "key") entry_key = value;
      if (name == "key" || name == "domain") continue;
      name = entry_key;
    }
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", printable(name), masked(name, value));
  }
  return text.empty() ? "everyone" : text;
}

}  // namespace ratewell
