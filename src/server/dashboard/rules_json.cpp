#include "server/dashboard/rules_json.hpp"

#include <set>
#include <string>

#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "rules/native/rule_set.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

namespace json = boost::json;

json::object json_of(const Limit& limit, const RuleSet& rules) {
  // What it takes to get the quota that is a subject's own.
  std::set<std::string> depends_on;
  if (!limit.count_from.empty()) depends_on.insert(limit.count_from);
  if (!limit.anchor_from.empty()) depends_on.insert(limit.anchor_from);
  std::set<std::string> overrides;
  for (const FileOverride& each : limit.overrides) {
    overrides.insert(
        fmt::format("{} for {}", describe(each.quota), masked_text(each.match, rules)));
    for (const Condition& condition : each.match) depends_on.insert(condition.attribute());
  }
  std::set<std::string> asks = depends_on;
  for (const AttributeChoice& names : limit.per) asks.insert(names.begin(), names.end());
  const bool is_concurrent = limit.quota.is_concurrent();
  const auto* cost = std::get_if<std::string>(&limit.cost);
  return {{"name", limit.name},
          {"rule", describe(limit)},
          {"match", masked_text(limit.match, rules)},
          {"unless", masked_text(limit.unless, rules)},
          {"overrides", json::value_from(overrides)},
          {"asks", json::value_from(asks)},
          {"per", json::value_from(limit.per)},
          {"depends_on", json::value_from(depends_on)},
          {"any_attributes", limit.falls_back_to_all},
          {"concurrent", is_concurrent},
          {"shadow", limit.shadow},
          {"lockout", limit.lockout.has_value()},
          {"count", limit.quota.count},
          {"period", is_concurrent ? json::value() : json::value(describe_period(limit.quota))},
          {"cost", cost != nullptr ? json::value(*cost) : json::value()}};
}

}  // namespace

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
