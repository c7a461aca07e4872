#include "replay/formats/log_time.hpp"

#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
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

/// May has the shortest name, and the 11th and 13:00 tell days from months and noon from midnight.
absl::Time sample_time() {
  return absl::FromCivil(absl::CivilSecond(2015, 5, 11, 13, 14, 15), absl::UTCTimeZone());
}

std::string sample_in(const std::string& layout) {
  return absl::FormatTime(layout, sample_time(), absl::UTCTimeZone());
}

Result<Time> parse_log_time(std::string_view text) {
  double number = 0;
  if (const auto read = std::from_chars(text.begin(), text.end(), number);
      read.ec == std::errc() && read.ptr == text.end()) {
    for (int unit = 0; unit < 3 && number >= latest_second; ++unit) number /= 1000;
    return in_range(number, text);
  }
  for (const std::string_view layout : {"%d/%b/%Y:%H:%M:%E*S", "%Y-%m-%dT%H:%M:%E*S",
                                        "%Y-%m-%d %H:%M:%E*S", "%Y/%m/%d %H:%M:%E*S"}) {
    for (const std::string_view zone : {" %Ez", ""}) {
      if (absl::Time time;
          absl::ParseTime(fmt::format("{}{}", layout, zone), for_abseil(text), &time, nullptr)) {
        return in_range(seconds_of(time), text);
      }
    }
  }
  return bad_request(fmt::format(
      "time {} is not like 17/May/2015:10:05:03 +0000 or 2015-05-17T10:05:03Z", quote(text)));
}

/// Takes "03" or "03.25" off the front.
std::optional<Micros> take_seconds(std::string_view& text) {
  const std::int64_t whole = parse_digits(text.substr(0, 2)).value_or(60);
  if (text.size() < 2 || whole >= 60) return std::nullopt;
  text.remove_prefix(2);
  Micros time = std::chrono::seconds(whole);
  if (!text.starts_with('.')) return time;
  text.remove_prefix(1);
  for (Micros place(100'000); !text.empty() && absl::ascii_isdigit(text.front()); place /= 10) {
    time += place * (text.front() - '0');
    text.remove_prefix(1);
  }
  return time;
}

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

Result<Time> parse_time_as(const std::string& layout, std::string_view text) {
  if (absl::Time time; absl::ParseTime(layout, for_abseil(text), &time, nullptr)) {
    return in_range(seconds_of(time), text);
  }
  return bad_request(
      fmt::format("time {} is not like {}", quote(trim(text)), quote(trim(sample_in(layout)))));
}

std::size_t least_width_of(const std::string& layout) { return sample_in(layout).size(); }

bool gives_whole_time(const std::string& layout) {
  absl::Time time;
  return absl::ParseTime(layout, sample_in(layout), &time, nullptr) && time == sample_time();
}

Result<Time> LogTimeParser::parse(std::string_view text) {
  const std::size_t seconds_at = text.find('/') == 2 ? std::string_view("17/May/2015:10:05:").size()
                                                     : std::string_view("2015-05-17T10:05:").size();
  const std::string_view before = text.substr(0, seconds_at);
  std::string_view after = text.substr(before.size());
  const auto seconds = before.ends_with(':') ? take_seconds(after) : std::nullopt;
  if (!seconds) return parse_log_time(text);
  if (before != before_seconds_ || after != after_seconds_) {
    const auto minute = parse_log_time(fmt::format("{}00{}", before, after));
    if (!minute) return parse_log_time(text);
    before_seconds_ = before;
    after_seconds_ = after;
    minute_ = *minute;
  }
  return minute_ + *seconds;
}

std::string rfc_3339(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ",
                          absl::FromUnixMicros(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

}  // namespace ratewell::replay
