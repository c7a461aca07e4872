#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/overrides/override_store.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

/// Checks an override against the rules. With `whom`, the request's attributes are not read.
Result<NewOverride> make_override(const OverrideRequest& request, const RuleSet& rules,
                                  const OverrideTable& table,
                                  std::optional<Selector> whom = std::nullopt);

/// Every check tries each set of attributes that an override names, so there may be only so many.
MaybeFailed check_name_sets(std::span<const NewOverride> overrides, const OverrideTable& table);

/// What a rate override makes of the quota and the burst that the file gives.
Result<Quota> overridden_quota(const OverrideRecord& record, const Quota& quota,
                               std::optional<Amount> burst);

/// For people, in one line: "block ip=203.0.113.0/24 under login".
std::string describe(const Override& which);

}  // namespace ratewell
