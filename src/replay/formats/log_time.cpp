#include "replay/formats/log_time.hpp"

#include <charconv>
#include <cmath>

#include <absl/time/time.h>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::replay {
namespace {

// The start of 2200. With the longest debt added, a time must stay below 2^53 microseconds.
constexpr double latest_second = 7'258'118'400;

Result<Time> in_range(double seconds, std::string_view text) {
  const bool fits = seconds >= 0 && seconds < latest_second;
  if (!fits) {
    return bad_request(fmt::format(
        "time {} is not between 1970 and 2200; a number is in seconds, not milliseconds",
        quote(text)));
  }
  // A double holds such a time to under half a microsecond, if its fraction is scaled apart.
  const double whole = std::floor(seconds);
  return Time(std::chrono::seconds(std::llround(whole)) +
              Micros(std::llround((seconds - whole) * 1e6)));
}

double seconds_of(absl::Time time) { return static_cast<double>(absl::ToUnixMicros(time)) / 1e6; }

}  // namespace

Result<Time> parse_time(const std::string& text) {
  double seconds = 0;
  const char* end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, seconds);
  if (read.ec == std::errc() && read.ptr == end) return in_range(seconds, text);

  std::string stamp = text;
  if (stamp.size() > 10 && stamp[10] == ' ') stamp[10] = 'T';
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, stamp, &time, nullptr)) {
    return in_range(seconds_of(time), text);
  }
  return bad_request(fmt::format(
      "time {} is neither Unix seconds nor RFC 3339, as in 2027-01-01T00:00:00Z", quote(text)));
}

Result<Time> parse_log_time(std::string_view text) {
  if (text.find('/') == std::string_view::npos) return parse_time(std::string(text));
  absl::Time time;
  if (absl::ParseTime("%d/%b/%Y:%H:%M:%E*S %z", for_abseil(text), &time, nullptr)) {
    return in_range(seconds_of(time), text);
  }
  return bad_request(fmt::format("time {} is not like 17/May/2015:10:05:03 +0000", quote(text)));
}

std::string rfc_3339(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ",
                          absl::FromUnixMicros(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

}  // namespace ratewell::replay
