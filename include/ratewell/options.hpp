#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ratewell/clock.hpp"

namespace ratewell {

enum class LogLevel : std::uint8_t { info, warning };

/// Receives one line for each notable event, from any thread. Lines hold no subject or password.
using Log = std::function<void(LogLevel, std::string_view)>;

struct Options {
  /// "memory", or "redis://[user:password@]host[:port][/db]".
  std::string store = "memory";
  /// Starts every Redis key.
  std::string prefix = "ratewell:";
  /// Keys the digest of subjects. Unset, it is RATEWELL_KEY_SECRET from the environment.
  std::optional<std::string> key_secret{};
  /// How long Redis may stay silent before it counts as failed.
  std::chrono::milliseconds store_timeout{250};
  /// Past this many bytes, the memory store refuses new subjects.
  std::size_t max_memory = std::size_t{1} << 30U;
  /// Replaces the store's own clock.
  std::shared_ptr<Clock> clock{};
  /// Unset, lines go to standard error.
  Log log{};
};

}  // namespace ratewell
