#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "base/instant.hpp"

namespace ratewell {

/// What health checks are told ahead of a stop, and whether anyone is asking. Thread-safe.
class StopNotice {
 public:
  void give() { is_given_ = true; }
  [[nodiscard]] bool is_given() const { return is_given_; }

  /// For the checks by which a proxy chooses a server.
  void note_check(Instant now) { watched_until_ = now + longest_check_interval; }

  /// How long to go on serving after the notice. Unless the operator chose a time, a server that
  /// nobody checks has nobody to wait for.
  [[nodiscard]] std::chrono::milliseconds delay(std::optional<std::chrono::milliseconds> chosen,
                                                Instant now) const {
    return chosen.value_or(now < watched_until_.load() ? usual_delay : std::chrono::seconds(0));
  }

 private:
  static constexpr std::chrono::minutes longest_check_interval{1};
  /// The files in deploy/ check every second.
  static constexpr std::chrono::seconds usual_delay{3};

  std::atomic<bool> is_given_ = false;
  std::atomic<Instant> watched_until_ = Instant::min();
};

}  // namespace ratewell
