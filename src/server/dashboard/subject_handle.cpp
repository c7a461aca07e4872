#include "server/dashboard/subject_handle.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/text.hpp"
#include "model/state_id.hpp"
#include "rules/envoy/resolve.hpp"
#include "rules/request/canonical.hpp"
#include "rules/subject_label.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "wire/json_fields.hpp"
#include "wire/override_json.hpp"

namespace ratewell {
namespace {

/// The limits that are in no rule of ours.
constexpr std::array<std::string_view, 3> unruled_states{"@caller", "@cell", envoy::state_name};

boost::json::object quota_json(const Quota& quota) {
  return {{"algorithm", static_cast<int>(quota.algorithm)},
          {"alignment", static_cast<int>(quota.alignment)},
          {"count", quota.count},
          {"capacity", quota.capacity},
          {"period", quota.period / Millis(1)},
          {"zone", quota.zone.name()},
          {"anchor", quota.anchor.count()}};
}

Result<Quota> read_quota(const boost::json::value& json) {
  JsonFields fields(json, "a handle's quota",
                    {"algorithm", "alignment", "count", "capacity", "period", "zone", "anchor"});
  const auto number = [&](std::string_view name, std::int64_t most) {
    return fields.number(name, 0, most).value_or(0);
  };
  const auto algorithm =
      static_cast<Algorithm>(number("algorithm", static_cast<int>(Algorithm::leaky_bucket)));
  const auto alignment =
      static_cast<Alignment>(number("alignment", static_cast<int>(Alignment::month)));
  const Rate rate{number("count", max_amount),
                  Millis(std::max<std::int64_t>(number("period", max_period / Millis(1)), 1))};
  const Amount capacity = number("capacity", max_amount);
  Quota quota = fields.take(make_quota(
      {rate, algorithm, capacity != rate.count ? std::optional(capacity) : std::nullopt}));
  if (algorithm == Algorithm::fixed_window) {
    quota.alignment = alignment;
    quota.zone = fields.take(parse_time_zone(fields.text("zone")));
    quota.anchor =
        std::chrono::seconds(number("anchor", std::chrono::days(31) / std::chrono::seconds(1)));
  }
  if (const MaybeFailed& failure = fields.failure()) return *failure;
  return quota;
}

/// The handle's quota, unless the rules have since moved the limit to another state.
Result<Quota> quota_under(const Limit& rule, const boost::json::value* given) {
  if (given == nullptr) return rule.quota;
  const bool was_concurrent = number_in(*given, "algorithm") == static_cast<int>(concurrent_kind);
  if (was_concurrent != rule.quota.is_concurrent()) return rule.quota;
  if (was_concurrent)
    return with_count(rule.quota, std::nullopt, "count", text_in(*given, "count"));
  auto quota = read_quota(*given);
  if (!quota) return quota;
  const bool shares_state = rule.quota.algorithm == quota->algorithm &&
                            identity_of("", rule.quota) == identity_of("", *quota);
  return shares_state ? *quota : rule.quota;
}

std::optional<Selector> selector_of(const SeenSubject& seen, Addresses addresses,
                                    const RuleSet& rules, const OverrideTable& overrides) {
  const Limit* rule = rules.find(seen.state_name);
  const bool is_envoys = seen.state_name == envoy::state_name;
  if ((rule == nullptr && !is_envoys) || !seen.is_whole) return std::nullopt;
  std::vector<Attribute> attributes;
  for (const auto& [name, value] : attributes_of(seen.subject, seen.state_name)) {
    // Only a block by address reaches Envoy's limits.
    if (!is_envoys || name == "remote_address")
      attributes.push_back({std::string(is_envoys ? "ip" : name), std::string(value)});
  }
  // Those that lack a subject, whom no attribute tells from the rest.
  if (attributes.empty() && (rule == nullptr || !rule->per.empty())) return std::nullopt;
  auto whom = make_selector(attributes, rules, overrides, addresses);
  return whom ? std::optional(std::move(*whom)) : std::nullopt;
}

}  // namespace

boost::json::object row_json(std::string_view limit, const TopSubjects::Row& row,
                             Addresses addresses, const RuleSet& rules,
                             const OverrideTable& overrides) {
  const SeenSubject& seen = *row.seen;
  const bool is_local = addresses == Addresses::plain;
  const std::string label = label_of(seen.subject, seen.digest, seen.state_name, rules,
                                     is_local ? Masking::hints : Masking::whole);
  boost::json::object handle{{"limit", limit},
                             {"state", seen.state_name},
                             {"label", label},
                             {"digest", hex_of(seen.digest)}};
  if (!seen.has_limits_quota) handle["quota"] = quota_json(seen.quota);
  auto whom = selector_of(seen, addresses, rules, overrides);
  // On the memory store, an override's own digest is not the subject's.
  if (whom && !whom->range) whom->label = label;
  if (whom) handle["match"] = to_json(*whom, overrides);
  if (whom && whom->names.size() > 1) {
    boost::json::array& parts = handle["parts"].emplace_array();
    for (const auto& [name, value] : seen.subject.parts()) {
      const Attribute alone{std::string(name), std::string(value)};
      if (const auto part = make_selector({&alone, 1}, rules, overrides, addresses))
        parts.push_back(to_json(*part, overrides));
    }
  }
  return {{"id", hex_of(row.key)},
          {"subject", label},
          {"shadow", seen.is_shadow},
          {"can_reveal", is_local && label.find(" #") != std::string::npos},
          {"can_override", whom && seen.state_name != envoy::state_name},
          {"handle", std::move(handle)}};
}

Result<SubjectHandle> read_handle(const boost::json::value& json, const RuleSet& rules,
                                  const OverrideTable& overrides) {
  JsonFields fields(json, "a handle",
                    {"limit", "state", "label", "digest", "quota", "match", "parts"});
  SubjectHandle handle{
      .name = fields.text("limit"),
      .state_name = fields.text("state"),
      .label = readable(fields.text("label")),
      .digest = fields.take(parse_hex<Digest>("a handle's digest", fields.text("digest")))};
  if (printable(handle.name) != handle.name ||
      handle.name.find_first_of("\"\\") != std::string::npos)
    fields.refuse("that is no limit's name");
  if (const auto* match = fields.find("match"))
    handle.whom = fields.take(selector_from_json(*match, overrides));
  for (const auto& part : array_in(json, "parts"))
    handle.parts.push_back(fields.take(selector_from_json(part, overrides)));
  if (const MaybeFailed& failure = fields.failure()) return *failure;

  handle.rule = rules.find(handle.state_name);
  if (handle.rule == nullptr && std::ranges::count(unruled_states, handle.state_name) == 0)
    return Failed{Cause::not_found,
                  fmt::format("this server's rules have no limit {}", quote(handle.name))};
  const auto quota = handle.rule != nullptr ? quota_under(*handle.rule, fields.find("quota"))
                                            : read_quota(field_in(json, "quota"));
  if (!quota) return quota.failure();
  handle.quota = *quota;
  handle.quota.is_rate_free = handle.state_name == "@cell";
  return handle;
}

}  // namespace ratewell
