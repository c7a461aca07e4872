#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/overrides/override_store.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

enum class Origin : std::uint8_t {
  typed,
  /// From a list of stored ones. It is taken back even if the rules have changed since.
  listed,
};

/// Why the override has no effect under these rules, if its limit is gone or has changed.
MaybeFailed misfit_of(const OverrideRecord& record, const RuleSet& rules);

/// Checks an override against the rules. With `whom`, the request's attributes are not read.
Result<NewOverride> make_override(const OverrideRequest& request, const RuleSet& rules,
                                  const OverrideTable& table,
                                  std::optional<Selector> whom = std::nullopt,
                                  Origin origin = Origin::typed);

/// Every check tries each set of attributes that an override names, so there may be only so many.
MaybeFailed check_name_sets(std::span<const NewOverride> overrides, const OverrideTable& table);

/// What a rate override makes of the quota and the burst that the file gives.
Result<Quota> overridden_quota(const OverrideRecord& record, const Quota& quota,
                               std::optional<Amount> burst);

/// For people, in one line: "block ip=203.0.113.0/24 under login".
std::string describe(const Override& which);

}  // namespace ratewell
