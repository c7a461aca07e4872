#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/host_port.hpp"
#include "base/result.hpp"
#include "ratewell/clock.hpp"

namespace ratewell::redis {

struct Credentials {
  std::string user{};
  std::string password{};
};

/// What a store URL says.
struct Location {
  HostPort address;
  Credentials credentials{};
  std::int64_t database = 0;
};

/// No message repeats any of the URL, since a mistyped one may have its password anywhere.
Result<Location> parse_url(std::string_view url);

struct Settings {
  Location location;
  std::string prefix;
  std::chrono::milliseconds timeout{};
  /// Null for Redis's own clock.
  std::shared_ptr<const Clock> clock{};
  /// How long a key outlives its state at least, so that no decision depends on expiry.
  Micros linger = std::chrono::milliseconds(100);
};

}  // namespace ratewell::redis
