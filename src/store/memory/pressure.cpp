#include "store/memory/pressure.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ratewell::memory {

void Pressure::set_limits(std::map<LimitId, std::string> limits) {
  const std::scoped_lock lock(mutex_);
  names_ = std::move(limits);
  knows_all_limits_ = true;
  std::erase_if(reported_until_,
                [this](const auto& report) { return !names_.contains(report.first.second); });
}

bool Pressure::is_retired(LimitId limit) const {
  const std::scoped_lock lock(mutex_);
  return knows_all_limits_ && !names_.contains(limit);
}

void Pressure::learn_name(const Charge& charge) {
  const std::scoped_lock lock(mutex_);
  if (!knows_all_limits_) names_.try_emplace(limit_id_of(charge), charge.name);
}

void Pressure::note(Step step, LimitId limit, std::uint64_t states, Time now, Time expiry) {
  if (is_retired(limit)) return;
  const std::scoped_lock lock(mutex_);
  counts_.at(static_cast<std::size_t>(step)) += states;
  Time& until = reported_until_[{step, limit}];
  if (until <= now && log_) log_(LogLevel::warning, describe(step, limit));
  until = std::max(until, std::min(expiry, now + std::chrono::minutes(10)));
  until_ = std::max(until_.load(), until);
}

bool Pressure::has_cost(Step step, const Charge& charge, Time now) const {
  const LimitId limit = limit_id_of(charge);
  const std::scoped_lock lock(mutex_);
  const auto report = reported_until_.find({step, limit});
  return report != reported_until_.end() && now < report->second;
}

std::vector<std::string> Pressure::reports(bool degrading, Time now) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> lines;
  for (const auto& [what, until] : reported_until_) {
    if (now < until && (what.first >= Step::forgot) == degrading) {
      lines.push_back(describe(what.first, what.second));
    }
  }
  return lines;
}

Pressure::Counts Pressure::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

std::string Pressure::describe(Step step, LimitId limit) const {
  constexpr std::array<std::string_view, step_names.size()> effects{
      "drops its shadow state", "merges its logs, and may deny early",
      "forgets the subjects that have used least", "has no room for new subjects"};
  const auto name = names_.find(limit);
  return fmt::format("memory is full, so {} {}; raise --max-memory, now {} bytes",
                     name != names_.end() ? fmt::format("limit '{}'", name->second) : "a limit",
                     effects.at(static_cast<std::size_t>(step)), max_bytes_);
}

}  // namespace ratewell::memory
