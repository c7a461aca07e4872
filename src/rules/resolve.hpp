#pragma once

#include <string_view>

#include "base/result.hpp"
#include "ratewell/request.hpp"
#include "rules/plan.hpp"
#include "rules/rule_set.hpp"
#include "rules/subject.hpp"

namespace ratewell {

inline constexpr std::string_view callers_limit = "caller";

/// A charge for each limit that applies to the request, or for the caller's own.
Result<Plan> resolve(const RuleSet& rules, const Digester& digest, Operation operation,
                     const Request& request);

}  // namespace ratewell
