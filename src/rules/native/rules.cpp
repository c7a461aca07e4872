#include "ratewell/rules.hpp"

#include <utility>

#include "base/files.hpp"
#include "rules/native/rule_set.hpp"
#include "rules/native/rules_file.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "rules/syntax/yaml_tree.hpp"

namespace ratewell {

Rules::Rules() : Rules(RuleSet()) {}

Rules::Rules(RuleSet parsed) : parsed_(std::make_shared<const RuleSet>(std::move(parsed))) {}

Rules Rules::from_file(const std::filesystem::path& file) {
  const std::string yaml = read_file(file, max_rules_bytes + 1).or_throw();
  return Rules(parse_rules(yaml, file.string()).made_from(yaml));
}

Rules Rules::from_yaml(std::string_view yaml) { return Rules(parse_rules(yaml, "rules")); }

Rules Rules::from_rate(std::string_view rate, const RateOptions& options) {
  return Rules(RuleSet::of_one(make_quota(rate, options.algorithm, options.burst).or_throw()));
}

}  // namespace ratewell
