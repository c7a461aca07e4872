#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "io/scheduler.hpp"
#include "ratewell/decision.hpp"
#include "ratewell/options.hpp"

namespace ratewell {

/// Tells the operator of mistakes that traffic reveals, once each and not once a request.
/// Thread-safe.
class Notices {
 public:
  explicit Notices(Log log) : log_(std::move(log)) {}

  /// A misspelt attribute would otherwise disable a limit in silence.
  void note_skip(const SkippedLimit& skipped);
  void note_skipped_slots(std::string_view limit);

  /// Logs the warning unless it is current. Its text must hold nothing from a request.
  void warn(std::string_view warning);
  /// The same, unless it was ever raised before. For what a stranger could bring about at will.
  void warn_once(std::string_view warning);
  /// The warnings raised in the last few minutes.
  [[nodiscard]] std::vector<std::string> current() const;

 private:
  Log log_;
  mutable std::mutex mutex_;
  std::set<std::string> skipped_;
  std::map<std::string, Instant> current_until_;
};

}  // namespace ratewell
