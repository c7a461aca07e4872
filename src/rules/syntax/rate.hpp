#pragma once

#include <optional>
#include <string_view>

#include "algorithms/quota.hpp"
#include "base/result.hpp"

namespace ratewell {

/// A count for each period, as written in "100 per 10 minutes".
struct Rate {
  Amount count = 0;
  /// For a calendar month, a nominal 30 days.
  Micros period{};
  bool is_month = false;

  bool operator==(const Rate&) const = default;
};

Result<Rate> parse_rate(std::string_view text);
/// For people, to the nearest second and in up to two units: "1h 30m".
std::string describe_duration(Micros length);

/// A length of time, written as a rate's period is. `what` names it in the message.
Result<Micros> parse_duration(std::string_view what, std::string_view text);

}  // namespace ratewell
