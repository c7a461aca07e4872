#pragma once

#include <string>
#include <vector>

#include "rules/native/rule_set.hpp"

namespace ratewell {

/// What is valid in a limit, and hardly what its author meant.
std::vector<std::string> likely_mistakes(const Limit& limit);

}  // namespace ratewell
