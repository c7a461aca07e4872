#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <boost/json.hpp>

#include "server/metrics/decision_counts.hpp"

namespace ratewell {

/// What some processes have decided in some time.
struct Activity {
  static constexpr std::array<std::string_view, 5> request_series{"allowed", "denied", "unjudged",
                                                                  "blocked", "failed"};
  static constexpr std::array<std::string_view, 7> limit_series{
      "allowed", "denied", "shadow_denied", "skipped", "exempt", "missing", "lockouts"};

  std::array<std::uint64_t, request_series.size()> requests{};
  std::map<std::string, std::array<std::uint64_t, limit_series.size()>> limits{};

  static Activity of(const DecisionCounts::Totals& totals);
  static Activity from_json(const boost::json::value& json);
  /// Leaves out zeros.
  [[nodiscard]] boost::json::object to_json() const;

  [[nodiscard]] std::uint64_t checks() const { return requests[0] + requests[1] + requests[2]; }

  Activity& operator+=(const Activity& more);
  /// Since an earlier reading of the same totals. Only the busiest limits are kept.
  [[nodiscard]] Activity since(const Activity& earlier) const;
};

}  // namespace ratewell
