#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_port.hpp"
#include "base/result.hpp"

namespace ratewell::redis {

struct Credentials {
  std::string user{};
  std::string password{};

  bool operator==(const Credentials&) const = default;
};

/// What a store URL says.
struct Location {
  /// One server, some nodes of a Cluster, or Sentinels.
  std::vector<HostPort> addresses{};
  /// What the Sentinels call the primary. Empty without Sentinel.
  std::string primary_name{};
  bool tls = false;
  /// Otherwise any certificate will do.
  bool verifies = true;
  Credentials credentials{};
  std::int64_t database = 0;

  [[nodiscard]] bool uses_sentinel() const { return !primary_name.empty(); }
};

/// No message repeats any of the URL, since a mistyped one may have its password anywhere.
Result<Location> parse_url(std::string_view url);

}  // namespace ratewell::redis
