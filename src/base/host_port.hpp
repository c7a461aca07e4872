#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ratewell {

struct HostPort {
  std::string host;
  std::uint16_t port = 0;

  /// Reads "host:port" or "[v6]:port". With a default port, the port may be left out.
  static std::optional<HostPort> parse(std::string_view text,
                                       std::optional<std::uint16_t> default_port = std::nullopt);
  [[nodiscard]] std::string text() const;
  /// Then `host` is a path. `parse` never gives one.
  [[nodiscard]] bool is_unix_socket() const { return host.starts_with('/'); }

  auto operator<=>(const HostPort&) const = default;
};

}  // namespace ratewell
