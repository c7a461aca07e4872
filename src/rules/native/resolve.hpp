#pragma once

#include <string_view>

#include <absl/functional/function_ref.h>

#include "base/result.hpp"
#include "model/overrides/override_table.hpp"
#include "model/plan.hpp"
#include "model/subject.hpp"
#include "ratewell/request.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

inline constexpr std::string_view callers_limit = "caller";
/// What a request lacks, for which a concurrency limit is skipped.
inline constexpr std::string_view missing_reservation = "reservation";

/// Whether a request may have had this attribute though its record does not show it. A limit that
/// needs such an attribute is skipped, whatever its `on_missing`.
using Unrecorded = absl::FunctionRef<bool(std::string_view attribute)>;
constexpr bool nothing_unrecorded(std::string_view /*attribute*/) { return false; }

/// Fills an empty plan with a charge for each limit that applies, or for the caller's own.
MaybeFailed resolve(const RuleSet& rules, const Digester& digest, Operation operation,
                    const Request& request, Plan& plan, const OverrideTable* overrides = nullptr,
                    Unrecorded unrecorded = nothing_unrecorded);

}  // namespace ratewell
