#include "replay/record.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>

#include <absl/time/time.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::replay {
namespace {

// The start of 2200. With the longest debt added, a time must stay below 2^53 microseconds.
constexpr double latest_second = 7'258'118'400;

Result<Time> parse_time(const std::string& text) {
  double seconds = 0;
  const char* end = text.data() + text.size();
  if (const auto read = std::from_chars(text.data(), end, seconds);
      read.ec != std::errc() || read.ptr != end) {
    std::string stamp = text;
    if (stamp.size() > 10 && stamp[10] == ' ') stamp[10] = 'T';
    absl::Time time;
    if (!absl::ParseTime(absl::RFC3339_full, stamp, &time, nullptr)) {
      return bad_request(fmt::format(
          "time {} is neither Unix seconds nor RFC 3339, as in 2027-01-01T00:00:00Z", quote(text)));
    }
    seconds = static_cast<double>(absl::ToUnixMicros(time)) / 1e6;
  }
  const bool in_range = seconds >= 0 && seconds < latest_second;
  if (!in_range) {
    return bad_request(fmt::format(
        "time {} is not between 1970 and 2200; a number is in seconds, not milliseconds",
        quote(text)));
  }
  // A double holds such a time to under half a microsecond, if its fraction is scaled apart.
  const double whole = std::floor(seconds);
  return Time(std::chrono::seconds(std::llround(whole)) +
              Micros(std::llround((seconds - whole) * 1e6)));
}

}  // namespace

Result<Record> parse_json_record(std::string_view line) {
  constexpr std::array<std::string_view, 2> extra_fields{"time", "op"};
  auto parsed = parse_request_json(line, extra_fields);
  if (!parsed) return parsed.failure();

  const auto time_text = parsed->extras.find("time");
  if (time_text == parsed->extras.end()) return bad_request("there is no 'time'");
  const auto time = parse_time(time_text->second);
  if (!time) return time.failure();

  const std::string& name = parsed->extras.try_emplace("op", "check").first->second;
  const auto operation = parse_operation(lower_case(trim(name)));
  if (!operation) {
    return bad_request(
        fmt::format("unknown op {}; {}", quote(name), suggest(name, operation_names)));
  }
  return Record{*time, *operation, std::move(parsed->request)};
}

}  // namespace ratewell::replay
