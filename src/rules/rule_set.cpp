#include "rules/rule_set.hpp"

#include <utility>

#include <absl/strings/str_join.h>

namespace ratewell {

std::string describe(const Fallbacks& names) { return absl::StrJoin(names, " | "); }

const Quota& Limit::quota_for(const Attributes& attributes) const {
  for (const std::size_t position : override_index.candidates(attributes)) {
    const Override& candidate = overrides[position];
    // As with `unless`, dot segments must not earn a client more.
    const bool gives_more =
        candidate.quota.count > quota.count || candidate.quota.capacity > quota.capacity;
    if (all_hold(candidate.match, attributes,
                 gives_more ? PathFit::both_ways : PathFit::either_way)) {
      return candidate.quota;
    }
  }
  return quota;
}

RuleSet::RuleSet(std::vector<Limit> limits, int ipv6_prefix)
    : limits_(std::move(limits)), index_(limits_), ipv6_prefix_(ipv6_prefix) {
  const auto note_read = [this](const std::vector<Condition>& conditions) {
    for (const Condition& condition : conditions) attributes_read_.insert(condition.attribute());
  };
  for (Limit& limit : limits_) {
    positions_.emplace(limit.name, positions_.size());
    limit.override_index = MatchIndex(limit.overrides);
    note_read(limit.match);
    note_read(limit.unless);
    for (const Override& each : limit.overrides) note_read(each.match);
    for (const Fallbacks& names : limit.per) attributes_read_.insert(names.begin(), names.end());
    if (const auto* name = std::get_if<std::string>(&limit.cost)) attributes_read_.insert(*name);
  }
}

RuleSet RuleSet::of_one(const Quota& quota) {
  const Limit limit{
      .name = "default", .quota = quota, .per = {{"key", "ip"}}, .falls_back_to_all = true};
  return {{limit}, default_ipv6_prefix};
}

const Limit* RuleSet::find(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &limits_[found->second];
}

}  // namespace ratewell
