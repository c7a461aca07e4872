#pragma once

#include <string>
#include <string_view>

#include "rules/native/rule_set.hpp"

namespace ratewell {

/// Reads a rules file's text. Throws `ConfigError`, whose message starts with `source` and a line.
RuleSet parse_rules(std::string_view yaml, std::string source);

}  // namespace ratewell
