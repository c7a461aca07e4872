#include "base/host_port.hpp"

#include <algorithm>
#include <limits>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell {

std::optional<HostPort> HostPort::parse(std::string_view text,
                                        std::optional<std::uint16_t> default_port) {
  const bool bracketed = text.starts_with('[');
  const std::size_t host_end = std::min(text.find(bracketed ? ']' : ':'), text.size());
  if (bracketed && host_end == text.size()) return std::nullopt;
  const std::string_view host = bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end);
  const std::string_view rest = text.substr(bracketed ? host_end + 1 : host_end);

  const auto fits_a_host = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == ':' || c == '%';
  };
  if (host.empty() || !std::ranges::all_of(host, fits_a_host)) return std::nullopt;
  if (rest.empty() && default_port) return HostPort{std::string(host), *default_port};

  const auto port = rest.starts_with(':') ? parse_digits(rest.substr(1)) : std::nullopt;
  if (!port || *port > std::numeric_limits<std::uint16_t>::max()) return std::nullopt;
  return HostPort{std::string(host), static_cast<std::uint16_t>(*port)};
}

std::string HostPort::text() const {
  if (is_unix_socket()) return host;
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return is_ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace ratewell
