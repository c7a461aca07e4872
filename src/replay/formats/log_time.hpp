#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "ratewell/clock.hpp"

namespace ratewell::replay {

/// Reads Unix seconds, or RFC 3339.
Result<Time> parse_time(const std::string& text);

/// These three take a layout as strftime does. A time with no zone is in UTC.
Result<Time> parse_time_as(const std::string& layout, std::string_view text);
std::size_t least_width_of(const std::string& layout);
bool gives_whole_time(const std::string& layout);

/// Reads the times that servers log: "17/May/2015:10:05:03 +0200", "2015/05/17 10:05:03" or
/// ISO 8601, each with any fraction, or a number of seconds, milli-, micro- or nanoseconds.
class LogTimeParser {
 public:
  Result<Time> parse(std::string_view text);

 private:
  /// Parsing a date costs more than all the rest of a line, so it is done once a minute.
  std::string before_seconds_;
  std::string after_seconds_;
  Time minute_{};
};

/// In UTC, to the second.
std::string rfc_3339(Time time);

}  // namespace ratewell::replay
