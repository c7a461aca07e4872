#include "wire/decision_json.hpp"

#include <optional>
#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/compile.h>
#include <fmt/format.h>

namespace ratewell {
namespace {

std::string millis_or_null(std::optional<Millis> duration) {
  return duration ? fmt::to_string(duration->count()) : "null";
}

}  // namespace

// Names of limits and attributes are validated to characters that need no escaping.
std::string to_json(const Decision& decision) {
  fmt::memory_buffer json;
  const auto out = fmt::appender(json);
  fmt::format_to(
      out,
      FMT_COMPILE(R"({{"allowed":{},"retry_after_ms":{},"delay_ms":{},"degraded":{},"limits":[)"),
      decision.allowed(), millis_or_null(decision.retry_after()), decision.delay().count(),
      decision.degraded);
  std::string_view comma;
  for (const LimitDecision& limit : decision.limits) {
    fmt::format_to(out,
                   FMT_COMPILE(R"({}{{"name":"{}","allowed":{},"limit":{},"remaining":{},)"
                               R"("retry_after_ms":{},"reset_after_ms":{})"),
                   std::exchange(comma, ","), limit.name, limit.allowed(), limit.limit,
                   limit.remaining, millis_or_null(limit.retry_after()), limit.reset_after.count());
    if (!limit.missing.empty()) fmt::format_to(out, R"(,"missing":"{}")", limit.missing);
    json.append(std::string_view(limit.shadow ? R"(,"shadow":true})" : "}"));
  }
  json.append(std::string_view(R"(],"skipped":[)"));
  comma = "";
  for (const SkippedLimit& skipped : decision.skipped) {
    fmt::format_to(out, R"({}{{"name":"{}","missing":"{}"}})", std::exchange(comma, ","),
                   skipped.name, skipped.missing);
  }
  json.append(std::string_view("]}"));
  return fmt::to_string(json);
}

std::string json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

std::string json_strings(const std::vector<std::string>& texts) {
  std::string json = "[";
  for (const std::string& text : texts) json += (json.size() > 1 ? "," : "") + json_string(text);
  return json + "]";
}

}  // namespace ratewell
