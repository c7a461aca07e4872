#pragma once

#include <mutex>
#include <set>
#include <string>

#include <fmt/format.h>

#include "ratewell/decision.hpp"
#include "ratewell/options.hpp"

namespace ratewell {

/// Logs each limit's first skip: a misspelt attribute would otherwise disable it in silence.
/// Thread-safe.
class SkipLog {
 public:
  explicit SkipLog(Log log) : log_(std::move(log)) {}

  void note(const Decision& decision) {
    for (const SkippedLimit& skipped : decision.skipped) {
      const std::scoped_lock lock(mutex_);
      if (!logged_.insert(skipped.name).second) continue;
      log_(LogLevel::warning,
           fmt::format("limit '{}' was skipped for a request without '{}'; if that is wrong, send "
                       "the attribute or set on_missing (logged once)",
                       skipped.name, skipped.missing));
    }
  }

 private:
  Log log_;
  std::mutex mutex_;
  std::set<std::string> logged_;
};

}  // namespace ratewell
