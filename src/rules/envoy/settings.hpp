#pragma once

#include <cstdint>
#include <string>

#include <absl/functional/function_ref.h>

#include "algorithms/quota.hpp"
#include "model/plan.hpp"

namespace ratewell::envoy {

/// The environment variables of envoyproxy/ratelimit that bear on verdicts.
struct Settings {
  bool is_shadow_mode = false;
  bool is_quota_mode = false;
  bool merges_domains = false;
  bool has_calendar_months = false;
  bool starts_weeks_on_monday = false;
  /// A limit with room does not count hits that another one refuses.
  bool spares_limits_with_room = false;

  /// Moves a window that is aligned to the epoch onto the calendar, where these say so.
  [[nodiscard]] Quota aligned(Quota window) const;
  /// The role of a limit whose descriptor asks for this one.
  [[nodiscard]] Role role_of(Role own) const;
  /// Zero for the defaults.
  [[nodiscard]] std::uint64_t fingerprint() const;
};

/// `variable` gives an empty text for one that is not set. Throws `ConfigError` for a value that is
/// malformed, or that Ratewell cannot honour.
Settings read_settings(absl::FunctionRef<std::string(const std::string&)> variable);

}  // namespace ratewell::envoy
