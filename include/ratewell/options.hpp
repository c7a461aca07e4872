#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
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

/// What a limit does while Redis fails, and with a new subject that memory has no room for.
enum class OnStoreFailure : std::uint8_t {
  local,  ///< Carry on in this process, from the last state that it saw.
  allow,
  deny,
};

/// PEM files for a rediss:// store.
struct TlsFiles {
  /// The authorities to trust. Unset, the system's.
  std::filesystem::path ca{};
  /// A client certificate, and its key if that is not in the same file.
  std::filesystem::path certificate{};
  std::filesystem::path key{};
};

struct Options {
  /// "memory", or a URL such as "redis://[user:password@]host[:port][/db]".
  std::string store = "memory";
  /// Starts every Redis key.
  std::string prefix = "ratewell:";
  /// Keys the digest of subjects. Unset, it is RATEWELL_KEY_SECRET from the environment.
  std::optional<std::string> key_secret{};
  /// Holds Redis's password, and is followed as it changes.
  std::filesystem::path password_file{};
  /// For Sentinels, which have logins of their own.
  std::string sentinel_user{};
  std::string sentinel_password{};
  TlsFiles tls{};

  /// How long Redis may stay silent before it counts as failed.
  std::chrono::milliseconds store_timeout{250};
  /// For limits that do not say.
  OnStoreFailure on_store_failure = OnStoreFailure::local;
  /// If false, a call that Redis does not answer fails, whatever `on_store_failure` says.
  bool degrade = true;
  /// How many processes share the limits. While degraded, this one takes its share. With 0, they
  /// count each other through Redis.
  std::int64_t nodes = 0;

  /// The most bytes of state in this process. At that, those who have used least are forgotten.
  std::size_t max_memory = std::size_t{1} << 30U;
  /// Replaces the store's own clock.
  std::shared_ptr<Clock> clock{};
  /// Unset, lines go to standard error.
  Log log{};
  /// A folder in which the memory store keeps its state across restarts. One process holds it at a
  /// time. Unset, nothing is written.
  std::filesystem::path state_dir{};
};

}  // namespace ratewell
