#include "rules/native/rule_set.hpp"

#include <algorithm>
#include <utility>

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "model/plan.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

void compile_wildcards(std::vector<Limit>& limits) {
  absl::flat_hash_map<std::string, std::shared_ptr<WildcardSet>> by_attribute;
  const auto gather = [&](std::vector<Condition>& conditions) {
    for (Condition& condition : conditions) {
      std::shared_ptr<WildcardSet>& set = by_attribute[condition.attribute()];
      if (!set) set = std::make_shared<WildcardSet>();
      condition.join(set);
    }
  };
  for (Limit& limit : limits) {
    gather(limit.match);
    gather(limit.unless);
    for (FileOverride& each : limit.overrides) gather(each.match);
  }
  for (const auto& [attribute, set] : by_attribute) set->compile();
}

}  // namespace

std::set<std::string> Limit::attributes_read() const {
  std::set<std::string> names;
  const auto add = [&](const std::vector<Condition>& conditions) {
    for (const Condition& condition : conditions) names.insert(condition.attribute());
  };
  add(match);
  add(unless);
  for (const FileOverride& each : overrides) add(each.match);
  for (const AttributeChoice& choice : per) names.insert(choice.begin(), choice.end());
  if (const auto* source = std::get_if<std::string>(&cost)) names.insert(*source);
  if (!count_from.empty()) names.insert(count_from);
  if (!anchor_from.empty()) names.insert(anchor_from);
  return names;
}

std::string describe(const AttributeChoice& names) { return absl::StrJoin(names, " | "); }

std::string describe(const Limit& limit) {
  std::string subject;
  for (const AttributeChoice& names : limit.per) {
    subject += (subject.empty() ? "per " : " and ") + describe(names);
  }
  std::string text = fmt::format("{}, {}", describe(limit.quota),
                                 subject.empty() ? "shared by everyone" : subject);
  if (!limit.count_from.empty()) text += ", count from " + limit.count_from;
  if (!limit.anchor_from.empty()) text += ", anchor from " + limit.anchor_from;
  if (limit.lockout) text += ", with lockouts";
  return limit.shadow ? text + ", shadow" : text;
}

Failed no_such_limit(std::string_view name, const RuleSet& rules) {
  std::vector<std::string_view> names;
  for (const Limit& known : rules.limits()) names.push_back(known.name);
  return bad_request(fmt::format("no limit is named {}; {}", quote(name),
                                 names.empty() ? "the rules have none" : suggest(name, names)));
}

std::string masked_text(const std::vector<Condition>& conditions, const RuleSet& rules) {
  constexpr std::size_t most_patterns_shown = 4;
  std::vector<std::string> parts;
  for (const Condition& condition : conditions) {
    const std::string& name = condition.attribute();
    const bool is_public =
        name == "ip" || name == "method" || name == "host" || name == "path" || rules.shows(name);
    std::vector<std::string> shown =
        is_public ? condition.patterns() : std::vector<std::string>{"***"};
    if (shown.size() > most_patterns_shown) {
      shown.resize(most_patterns_shown);
      shown.emplace_back("...");
    }
    parts.push_back(printable(fmt::format("{}={}", name, fmt::join(shown, "|"))));
  }
  return fmt::to_string(fmt::join(parts, " "));
}

const FileOverride* Limit::override_for(const Attributes& attributes) const {
  if (overrides.empty()) return nullptr;
  for (const std::size_t position : override_index.candidates(attributes)) {
    const FileOverride& candidate = overrides[position];
    // As with `unless`, dot segments must not earn a client more.
    const bool gives_more =
        candidate.quota.count > quota.count || candidate.quota.capacity > quota.capacity;
    if (all_hold(candidate.match, attributes,
                 gives_more ? PathFit::every_reading : PathFit::any_reading)) {
      return &candidate;
    }
  }
  return nullptr;
}

RuleSet::RuleSet(std::vector<Limit> limits, int ipv6_prefix,
                 std::set<std::string, std::less<>> shown)
    : limits_(std::move(limits)), ipv6_prefix_(ipv6_prefix), shown_(std::move(shown)) {
  compile_wildcards(limits_);
  index_ = MatchIndex(limits_);
  for (std::size_t position = 0; position < limits_.size(); ++position) {
    Limit& limit = limits_[position];
    positions_.emplace(limit.name, position);
    limit.override_index = MatchIndex(limit.overrides);
    for (const std::string& name : limit.attributes_read()) readers_[name].push_back(position);
  }
  for (const auto& [name, readers] : readers_) {
    reads_headers_ = reads_headers_ || name.starts_with("header.");
    reads_query_ = reads_query_ || name.starts_with("query.");
  }
}

bool RuleSet::depends_on(const std::string& attribute, const Attributes& others) const {
  const auto may_hold = [&](const Condition& condition) {
    return others[condition.attribute()].empty() || condition.holds(others, PathFit::any_reading);
  };
  return std::ranges::any_of(readers_.at(attribute), [&](std::size_t position) {
    return !limits_[position].shadow && std::ranges::all_of(limits_[position].match, may_hold);
  });
}

std::optional<std::string> RuleSet::warning() const {
  const auto everywhere =
      std::ranges::count_if(limits_, [](const Limit& limit) { return limit.match.empty(); });
  if (std::cmp_less_equal(everywhere, max_plan_charges)) return std::nullopt;
  return fmt::format("{} limits have no 'match', and a request to which over {} apply is refused",
                     everywhere, max_plan_charges);
}

RuleSet RuleSet::of_one(const Quota& quota) {
  const Limit limit{
      .name = "default", .quota = quota, .per = {{"key", "ip"}}, .falls_back_to_all = true};
  return RuleSet({limit}, default_ipv6_prefix).made_from(describe(quota));
}

const Limit* RuleSet::find(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &limits_[found->second];
}

}  // namespace ratewell
