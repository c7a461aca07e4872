#include "wire/decision_json.hpp"

#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>
#include <boost/json/serialize.hpp>

namespace ratewell {
namespace {

const char* truth(bool value) { return value ? "true" : "false"; }

std::string millis_or_null(std::optional<Millis> duration) {
  return duration ? absl::StrCat(duration->count()) : "null";
}

}  // namespace

std::string to_json(const Decision& decision) {
  std::string json;
  json.reserve(256 + (256 * decision.limits.size()));
  append_json(json, decision);
  return json;
}

// Names of limits and attributes are validated to characters that need no escaping.
void append_json(std::string& json, const Decision& decision) {
  absl::StrAppend(&json, R"({"allowed":)", truth(decision.allowed()), R"(,"retry_after_ms":)",
                  millis_or_null(decision.retry_after()), R"(,"delay_ms":)",
                  decision.delay().count(), R"(,"degraded":)", truth(decision.degraded),
                  R"(,"limits":[)");
  const char* comma = "";
  for (const LimitDecision& limit : decision.limits) {
    absl::StrAppend(&json, std::exchange(comma, ","), R"({"name":")", limit.name, R"(","allowed":)",
                    truth(limit.allowed()), R"(,"limit":)", limit.limit, R"(,"remaining":)",
                    limit.remaining, R"(,"used":)", limit.used, R"(,"retry_after_ms":)",
                    millis_or_null(limit.retry_after()), R"(,"reset_after_ms":)",
                    limit.reset_after.count());
    if (!limit.missing.empty()) absl::StrAppend(&json, R"(,"missing":")", limit.missing, "\"");
    if (limit.reason == Reason::lockout) json += R"(,"reason":"lockout")";
    if (limit.reason == Reason::too_many_reservations)
      json += R"(,"reason":"too_many_reservations")";
    if (limit.reason == Reason::blocked) json += R"(,"reason":"blocked")";
    json += limit.shadow ? R"(,"shadow":true})" : "}";
  }
  json += R"(],"skipped":[)";
  comma = "";
  for (const SkippedLimit& skipped : decision.skipped) {
    absl::StrAppend(&json, std::exchange(comma, ","), R"({"name":")", skipped.name,
                    R"(","missing":")", skipped.missing, "\"");
    if (!skipped.error.empty()) absl::StrAppend(&json, R"(,"error":)", json_string(skipped.error));
    json += skipped.is_exempt ? R"(,"reason":"exempt"})" : "}";
  }
  json += ']';
  if (decision.is_blocked) json += R"(,"reason":"blocked")";
  if (!decision.reservation.empty()) {
    absl::StrAppend(&json, R"(,"reservation":)", json_string(decision.reservation), R"(,"ttl_ms":)",
                    decision.ttl.count());
  }
  if (decision.applied) absl::StrAppend(&json, R"(,"applied":)", truth(*decision.applied));
  json += '}';
}

std::string json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

}  // namespace ratewell
