#pragma once

#include <span>

#include <boost/json.hpp>

#include "model/overrides/override_table.hpp"
#include "server/dashboard/top_subjects.hpp"

namespace ratewell {

/// This process's leading subjects, with only the values that the rules show, for other processes.
boost::json::object lists_to_share(const TopSubjects::Rows& own, const RuleSet& rules,
                                   const OverrideTable& overrides, Instant now);

/// Adds each limit's lists to `limits`, from this process's subjects and what the others shared.
void write_lists(boost::json::object& limits, const TopSubjects::Rows& own,
                 std::span<const boost::json::object* const> shared, const RuleSet& rules,
                 const OverrideTable& overrides, Instant now);

}  // namespace ratewell
