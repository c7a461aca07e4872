#pragma once

#include <optional>

#include <boost/json.hpp>

#include "model/overrides/override_store.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

/// With all that `override_from_json` needs to make it again, on any store with the same secret.
boost::json::object to_json(const OverrideRecord& record, const OverrideTable& table);

/// Reads a new override, or one that `to_json` wrote. Nothing for one that has ended since.
Result<std::optional<NewOverride>> override_from_json(const boost::json::value& json,
                                                      const RuleSet& rules,
                                                      const OverrideTable& table);

boost::json::object to_json(const Selector& whom, const OverrideTable& table);
Result<Selector> selector_from_json(const boost::json::value& json, const OverrideTable& table);

}  // namespace ratewell
