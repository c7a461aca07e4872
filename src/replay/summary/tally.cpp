#include "replay/summary/tally.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "model/state_id.hpp"
#include "replay/summary/traffic.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell::replay {
namespace {

constexpr std::size_t most_denied_shown = 10;

std::string text_of(const Subject& subject) {
  std::string text;
  for (const auto& [name, value] : subject.parts()) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, printable(value));
  }
  return text.empty() ? "everyone" : text;
}

std::vector<DeniedSubject> top_of(const HeavyHitters<Subject>& denied) {
  std::vector<DeniedSubject> top;
  for (const auto& entry : denied.entries()) top.push_back({text_of(entry.note), entry.count});
  std::ranges::sort(top, [](const DeniedSubject& a, const DeniedSubject& b) {
    return std::tie(b.denied, a.subject) < std::tie(a.denied, b.subject);
  });
  top.resize(std::min(top.size(), most_denied_shown));
  return top;
}

std::vector<std::string> clauses_of(const Limit& limit, const RuleSet& rules) {
  constexpr std::size_t most_overrides_shown = 10;
  std::vector<std::string> clauses;
  if (!limit.match.empty()) clauses.push_back("for " + masked_text(limit.match, rules));
  if (!limit.unless.empty()) clauses.push_back("unless " + masked_text(limit.unless, rules));
  const std::size_t shown = std::min(limit.overrides.size(), most_overrides_shown);
  for (const FileOverride& each : std::span(limit.overrides).first(shown)) {
    clauses.push_back(
        fmt::format("or {} for {}", describe(each.quota), masked_text(each.match, rules)));
  }
  if (shown < limit.overrides.size())
    clauses.push_back(fmt::format("and {} more", limit.overrides.size() - shown));
  return clauses;
}

bool is_overridden(const PlannedCharge& planned, const LimitSummary& limit) {
  return planned.charge.name == planned.charge.limit && planned.charge.demand.quota != limit.quota;
}

void count_verdict(LimitSummary& limit, const PlannedCharge& planned, Time time, bool is_allowed) {
  limit.requests.add(is_allowed);
  add_outcome(limit.traffic, time, is_allowed);
  if (!planned.missing.empty()) {
    if (limit.denied_for_lack++ == 0) limit.lacked = planned.missing;
  } else if (is_overridden(planned, limit)) {
    ++limit.overridden;
  }
}

}  // namespace

Tally::Tally(const RuleSet& rules) : rules_(rules) {
  for (const Limit& limit : rules.limits()) {
    OfLimit& added = add_limit(limit.name, describe(limit), limit.quota);
    added.summary.clauses = clauses_of(limit, rules);
    added.summary.is_shadow = limit.shadow;
    by_name_[limit.name] = &added;
    if (limit.falls_back_to_all) continue;
    for (const std::string& attribute : limit.attributes_read()) never_seen_.insert(attribute);
  }
}

Tally::OfLimit& Tally::add_limit(std::string_view name, std::string rule, const Quota& quota) {
  return limits_.emplace_back(OfLimit{{std::string(name), std::move(rule), quota}});
}

Tally::OfLimit& Tally::of(const PlannedCharge& planned) {
  if (const auto found = by_name_.find(for_abseil(planned.charge.limit)); found != by_name_.end()) {
    return *found->second;
  }
  const Quota& quota = planned.charge.demand.quota;
  OfLimit& limit =
      add_limit(planned.charge.name, "the requests' own, first " + describe(quota), quota);
  by_name_.emplace(planned.charge.limit, &limit);
  return limit;
}

void Tally::add(const Record& record, const Decision& decision, const Plan& plan) {
  from_ = std::min(from_, record.time);
  to_ = record.time;
  for (const auto& [name, value] : record.request.attributes) note_attribute(name);
  if (!record.request.key.empty()) note_attribute("key");
  const bool is_check = checks(record.operation);
  if (is_check) count_check(record.time, decision);
  for (std::size_t i = 0; i < plan.charges.size(); ++i) {
    const PlannedCharge& planned = plan.charges[i];
    const bool is_allowed = decision.limits[i].allowed();
    OfLimit& limit = of(planned);
    if (is_check) count_verdict(limit.summary, planned, record.time, is_allowed);
    if (!planned.missing.empty() || record.operation == Operation::peek) continue;
    const std::uint64_t subject = StateId::of(planned.charge).high;
    const Demand& demand = planned.charge.demand;
    limit.peaks.add(subject, planned.is_repeat ? Operation::peek : record.operation, demand,
                    plan.hold_of(planned), record.time, !is_overridden(planned, limit.summary));
    if (is_allowed) continue;
    limit.affected.add(subject, 0);
    limit.denied_most.add(subject, [&] { return planned.subject.abridged(); });
  }
}

void Tally::count_check(Time time, const Decision& decision) {
  requests_.add(decision.allowed());
  add_outcome(traffic_, time, decision.allowed());
  if (decision.allowed() && !std::ranges::all_of(decision.limits, &LimitDecision::allowed))
    ++shadow_denied_;
  for (const SkippedLimit& skipped : decision.skipped) {
    LimitSummary& summary = by_name_.at(skipped.name)->summary;
    if (summary.not_judged++ == 0) summary.missing = skipped.missing;
  }
}

void Tally::note_attribute(std::string_view name) {
  if (!never_seen_.empty()) never_seen_.erase(lower_case(name));
}

void Tally::note_what_the_log_lacks(const Limit& rule, LimitSummary& summary) const {
  if (summary.requests.total() > 0) {
    std::ranges::copy_if(rule.attributes_read(), std::back_inserter(summary.judged_without),
                         [this](const std::string& name) { return never_seen_.contains(name); });
    return;
  }
  for (const Condition& condition : rule.match) {
    if (never_seen_.contains(condition.attribute())) summary.missing = condition.attribute();
  }
}

LimitSummary Tally::summarise(const OfLimit& limit) const {
  LimitSummary summary = limit.summary;
  if (const Limit* rule = rules_.find(summary.name)) note_what_the_log_lacks(*rule, summary);
  summary.subjects_seen = limit.peaks.sample().subjects();
  summary.subjects_affected = std::min(limit.affected.subjects(), summary.subjects_seen);
  summary.is_estimated = limit.peaks.sample().weight() > 1 || !limit.denied_most.is_exact();
  summary.peaks = limit.peaks.summarise(summary.quota.count);
  summary.denied_most = top_of(limit.denied_most);
  summary.traffic = on_steps_of(traffic_, summary.traffic);
  return summary;
}

Summary Tally::summarise(const LineCounts& lines) const {
  Summary summary{lines, from_, to_, requests_, shadow_denied_, traffic_};
  for (const OfLimit& limit : limits_) summary.limits.push_back(summarise(limit));
  return summary;
}

}  // namespace ratewell::replay
