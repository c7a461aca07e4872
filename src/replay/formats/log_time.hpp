#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "ratewell/clock.hpp"

namespace ratewell::replay {

/// Reads Unix seconds, or RFC 3339.
Result<Time> parse_time(const std::string& text);
/// Reads "17/May/2015:10:05:03 +0200", or as `parse_time` does.
Result<Time> parse_log_time(std::string_view text);

/// In UTC, to the second.
std::string rfc_3339(Time time);

}  // namespace ratewell::replay
