#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/json.hpp>

#include "model/overrides/override_table.hpp"
#include "rules/overrides/selectors.hpp"
#include "server/dashboard/top_subjects.hpp"

namespace ratewell {

/// How the page refers to a subject. It holds all that acting on it takes, so it works on any
/// server and long after the subject was last seen.
struct SubjectHandle {
  /// As decisions call its limit.
  std::string name;
  std::string state_name;
  std::string label;
  Digest digest{};
  Quota quota{};
  /// Null unless the limit is one of the rules.
  const Limit* rule = nullptr;
  /// Nothing if no override can name the subject.
  std::optional<Selector> whom{};
  /// If that has several names, each alone.
  std::vector<Selector> parts{};
};

/// A row of the page, without its count. With `Addresses::digested` it holds only the values that
/// the rules show, and may go to Redis.
boost::json::object row_json(std::string_view limit, const TopSubjects::Row& row,
                             Addresses addresses, const RuleSet& rules,
                             const OverrideTable& overrides);

/// The result points into the rules.
Result<SubjectHandle> read_handle(const boost::json::value& json, const RuleSet& rules,
                                  const OverrideTable& overrides);

}  // namespace ratewell
