#include "rules/envoy/settings.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

#include "base/text.hpp"
#include "ratewell/error.hpp"

namespace ratewell::envoy {
namespace {

using Variables = absl::FunctionRef<std::string(const std::string&)>;

/// As Go's strconv.ParseBool reads it.
bool is_turned_on(Variables variable, const std::string& name) {
  constexpr std::array<std::string_view, 6> on{"1", "t", "T", "true", "True", "TRUE"};
  constexpr std::array<std::string_view, 7> off{"", "0", "f", "F", "false", "False", "FALSE"};
  const std::string value = variable(name);
  if (std::ranges::count(on, value) > 0) return true;
  if (std::ranges::count(off, value) > 0) return false;
  throw ConfigError(fmt::format("{} must be true or false, not {}", name, quote(value)));
}

void refuse_what_is_lacking(Variables variable) {
  const auto refuse = [&](const std::string& name, std::string_view reason) {
    throw ConfigError(fmt::format("{} is {}, but {}", name, quote(variable(name)), reason));
  };
  if (const std::string type = variable("CONFIG_TYPE"); !type.empty() && type != "FILE") {
    refuse("CONFIG_TYPE",
           "Ratewell has no xDS, and reads only files; unset it if the folder has all your rules");
  }
  if (const std::string type = variable("BACKEND_TYPE"); !type.empty() && type != "redis") {
    refuse("BACKEND_TYPE",
           "Ratewell shares counts only through Redis; unset it, and give --store redis://HOST");
  }
  if (is_turned_on(variable, "REDIS_PERSECOND")) {
    refuse("REDIS_PERSECOND",
           "Ratewell keeps every limit in one store; unset it, and give that one as --store");
  }
  if (is_turned_on(variable, "USE_CALENDAR_YEAR_RATE_LIMIT")) {
    refuse("USE_CALENDAR_YEAR_RATE_LIMIT",
           "Ratewell has no calendar years; unset it for years of 365 days from the epoch");
  }
}

bool is_week_from_monday(Variables variable) {
  const std::string given = variable("WEEK_RATE_LIMIT_RESET_DAY");
  const std::string day = lower_case(trim(given));
  if (day.empty() || day == "thursday") return false;
  if (day == "monday") return true;
  throw ConfigError(fmt::format(
      "WEEK_RATE_LIMIT_RESET_DAY is {}, but Ratewell starts a week only on Thursday or Monday",
      quote(given)));
}

}  // namespace

Quota Settings::aligned(Quota window) const {
  if (window.alignment != Alignment::epoch) return window;
  if (has_calendar_months && window.period == std::chrono::days(30))
    window.alignment = Alignment::month;
  if (starts_weeks_on_monday && window.period == std::chrono::days(7))
    window.alignment = Alignment::week;
  return window;
}

Role Settings::role_of(Role own) const {
  if (is_shadow_mode) return Role::shadow;
  return is_quota_mode && own == Role::enforced ? Role::any_of : own;
}

std::uint64_t Settings::fingerprint() const {
  std::uint64_t bits = 0;
  for (const bool is_on : {is_shadow_mode, is_quota_mode, merges_domains, has_calendar_months,
                           starts_weeks_on_monday, spares_limits_with_room})
    bits = (2 * bits) + (is_on ? 1 : 0);
  return bits;
}

Settings read_settings(Variables variable) {
  refuse_what_is_lacking(variable);
  return {
      .is_shadow_mode = is_turned_on(variable, "SHADOW_MODE"),
      .is_quota_mode = is_turned_on(variable, "QUOTA_MODE"),
      .merges_domains = is_turned_on(variable, "MERGE_DOMAIN_CONFIG"),
      .has_calendar_months = is_turned_on(variable, "USE_CALENDAR_MONTH_RATE_LIMIT"),
      .starts_weeks_on_monday = is_week_from_monday(variable),
      .spares_limits_with_room = is_turned_on(variable, "STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT")};
}

}  // namespace ratewell::envoy
