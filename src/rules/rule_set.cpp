#include "rules/rule_set.hpp"

#include <utility>

#include <absl/strings/str_join.h>

namespace ratewell {

std::string describe(const Fallbacks& names) { return absl::StrJoin(names, " | "); }

RuleSet::RuleSet(std::vector<Limit> limits, int ipv6_prefix)
    : limits_(std::move(limits)), ipv6_prefix_(ipv6_prefix) {
  for (std::size_t i = 0; i < limits_.size(); ++i) positions_.emplace(limits_[i].name, i);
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
