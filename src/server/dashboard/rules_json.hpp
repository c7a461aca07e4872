#pragma once

#include <string>

#include "server/reload/rule_book.hpp"

namespace ratewell {

/// The limits as the dashboard shows them, and what a look-up of each needs.
std::string rules_json(const RuleBook& rules);

}  // namespace ratewell
