#include "server/metrics/notices.hpp"

#include <utility>

#include <fmt/format.h>

namespace ratewell {

void Notices::note_skip(const SkippedLimit& skipped) {
  if (!skipped.error.empty()) {
    return warn(fmt::format("the store could not judge some requests for the shadow limit '{}'",
                            skipped.name));
  }
  const std::scoped_lock lock(mutex_);
  if (!skipped_.insert(skipped.name).second) return;
  log_(LogLevel::warning,
       fmt::format("limit '{}' was skipped for a request without '{}'; if that is wrong, send the "
                   "attribute or set on_missing (logged once)",
                   skipped.name, skipped.missing));
}

void Notices::note_skipped_slots(std::string_view limit) {
  warn(fmt::format(
      "the concurrency limit '{}' was skipped for a check with no reservation, which would never "
      "free its slot; use reserve, or the middleware",
      limit));
}

void Notices::warn(std::string_view warning) {
  const Instant now = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  Instant& until = current_until_[std::string(warning)];
  if (std::exchange(until, now + std::chrono::minutes(10)) <= now) log_(LogLevel::warning, warning);
}

void Notices::warn_once(std::string_view warning) {
  {
    const std::scoped_lock lock(mutex_);
    if (current_until_.contains(std::string(warning))) return;
  }
  warn(warning);
}

std::vector<std::string> Notices::current() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> warnings;
  for (const auto& [warning, until] : current_until_) {
    if (until > std::chrono::steady_clock::now()) warnings.push_back(warning);
  }
  return warnings;
}

}  // namespace ratewell
