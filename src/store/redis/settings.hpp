#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "ratewell/clock.hpp"
#include "store/redis/url.hpp"

namespace ratewell::redis {

class ChangeTimes;

struct Settings {
  Location location;
  std::string prefix;
  std::chrono::milliseconds timeout{};
  std::filesystem::path password_file{};
  Credentials sentinel_credentials{};
  /// Null for Redis's own clock.
  std::shared_ptr<const Clock> clock{};
  /// How long a key outlives its state at least, so that no decision depends on expiry.
  Micros linger = std::chrono::milliseconds(100);
  /// How many event loops of this process connect to each server.
  std::size_t loops = 1;
  /// With these, repeated denials are answered in this process.
  std::shared_ptr<ChangeTimes> changes{};
};

}  // namespace ratewell::redis
