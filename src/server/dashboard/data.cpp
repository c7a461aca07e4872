#include "server/dashboard/data.hpp"

#include <numeric>
#include <set>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "rules/native/rule_set.hpp"
#include "rules/subject_label.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

namespace json = boost::json;

constexpr std::size_t most_subjects_shown = 10;

template <class Range>
json::array array_of(const Range& range) {
  return json::array(range.begin(), range.end());
}

json::object json_of(const Histogram::Snapshot& durations) {
  return {{"bounds", array_of(durations.bounds)},
          {"counts", array_of(durations.counts)},
          {"sum", durations.sum}};
}

json::object json_of(const DecisionCounts::OfLimit& counts) {
  json::object outcomes;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    outcomes[DecisionCounts::limit_outcomes.at(i)] = counts.at(i)[0] + counts.at(i)[1];
  }
  return outcomes;
}

json::object json_of(const Limit& limit, const RuleSet& rules) {
  // What it takes to name a subject, and to get the quota that is that subject's.
  std::set<std::string> asks;
  for (const AttributeChoice& names : limit.per) asks.insert(names.begin(), names.end());
  if (!limit.count_from.empty()) asks.insert(limit.count_from);
  if (!limit.anchor_from.empty()) asks.insert(limit.anchor_from);
  std::set<std::string> overrides;
  for (const FileOverride& each : limit.overrides) {
    overrides.insert(
        fmt::format("{} for {}", describe(each.quota), masked_text(each.match, rules)));
    for (const Condition& condition : each.match) asks.insert(condition.attribute());
  }
  const auto* cost = std::get_if<std::string>(&limit.cost);
  return {{"name", limit.name},
          {"rule", describe(limit)},
          {"match", masked_text(limit.match, rules)},
          {"unless", masked_text(limit.unless, rules)},
          {"overrides", array_of(overrides)},
          {"asks", array_of(asks)},
          {"cost", cost != nullptr ? json::value(*cost) : json::value()}};
}

}  // namespace

std::string id_of(const DeniedSubjects::Entry& entry) { return fmt::format("{:016x}", entry.key); }

std::string live_json(Monitor& monitor, Instant now) {
  const DecisionCounts::Totals totals = monitor.totals();
  json::object limits;
  for (const auto& [name, counts] : totals.limits) limits[name] = json_of(counts);
  json::object requests;
  for (std::size_t i = 0; i < totals.requests.size(); ++i) {
    requests[DecisionCounts::request_outcomes.at(i)] = totals.requests.at(i);
  }
  const auto rules = monitor.rules().rules;
  json::array denied_most;
  for (const DeniedSubjects::Entry& entry : monitor.denied_most(now)) {
    if (denied_most.size() == most_subjects_shown) break;
    const DeniedSubjects::Note& note = entry.note;
    denied_most.push_back(
        {{"id", id_of(entry)},
         {"limit", note.name},
         {"subject", label_of(note.subject, note.digest, note.state_name, *rules->native.parsed())},
         {"denied", entry.count}});
  }
  const StoreFactory& stores = monitor.stores();
  return json::serialize(json::object{
      {"started", monitor.started.time_since_epoch() / Micros(1)},
      {"time_ms", now.time_since_epoch() / Millis(1)},
      {"health", monitor.health(/*may_see_rules=*/true)},
      {"rules_version", monitor.rules().reloads},
      {"requests", requests},
      {"failures", std::reduce(totals.failures.begin(), totals.failures.end())},
      {"store_us",
       json_of(stores.is_redis() ? stores.health().call_durations.snapshot() : totals.durations)},
      {"limits", limits},
      {"denied_most", denied_most}});
}

std::string rules_json(const RuleBook& rules) {
  json::array limits;
  const RuleSet& native = *rules.native.parsed();
  for (const Limit& limit : native.limits()) limits.push_back(json_of(limit, native));
  for (const auto& [name, quotas] : rules.envoy.names) {
    limits.push_back({{"name", name}, {"rule", fmt::to_string(fmt::join(quotas, " or "))}});
  }
  return json::serialize(limits);
}

}  // namespace ratewell
