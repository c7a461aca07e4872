#pragma once

#include <string_view>

#include "base/result.hpp"
#include "ratewell/request.hpp"
#include "rules/plan.hpp"
#include "rules/rule_set.hpp"
#include "rules/subject.hpp"

namespace ratewell {

inline constexpr std::string_view callers_limit = "caller";

/// Fills an empty plan with a charge for each limit that applies, or for the caller's own.
MaybeFailed resolve(const RuleSet& rules, const Digester& digest, Operation operation,
                    const Request& request, Plan& plan);

}  // namespace ratewell
