#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/host_port.hpp"
#include "base/ip_address.hpp"
#include "ratewell/options.hpp"

namespace ratewell {

/// Which fields tell a client where it stands.
enum class HeaderStyle : std::uint8_t { ietf, legacy, none };

/// What one client can hold on to.
struct ClientLimits {
  /// For a whole request to arrive, or for the client to take some of a reply.
  std::chrono::milliseconds client_timeout{10'000};
  /// Between requests. Above the time that proxies keep idle connections, so that they close first.
  std::chrono::milliseconds idle_timeout{120'000};
  std::size_t max_connections = 20'000;
};

/// In the order of `service_names`.
enum class Service : std::uint8_t { http, grpc, resp };
inline constexpr std::array<std::string_view, 3> service_names{"http", "grpc", "resp"};

struct Endpoint {
  Service service;
  HostPort address;
  bool uses_tls = false;
};

/// A header in which a CDN names the client.
struct ClientHeader {
  /// In lower case, or empty for none.
  std::string name{};
  /// The CDN's ranges. With none, it is believed only if every hop is a trusted proxy.
  std::vector<IpRange> senders{};
};

/// Takes a line for each thing that an operator does, from any thread.
using Audit = std::function<void(std::string_view)>;

struct ServerOptions {
  std::vector<Endpoint> endpoints;
  /// Of Unix sockets, whose peers count as loopback.
  std::filesystem::perms socket_mode{0600};
  /// With a CA, clients need a certificate from it.
  TlsFiles tls{};
  std::size_t threads = 1;
  std::string admin_token{};
  std::vector<IpRange> trusted_proxies{};
  ClientHeader client_header{};
  /// The longest that a reply is held for a leaky bucket.
  std::chrono::milliseconds max_delay{10'000};
  /// How long to serve on after saying that the server is stopping. Unset, `StopNotice` chooses.
  std::optional<std::chrono::milliseconds> stop_delay{};
  HeaderStyle headers = HeaderStyle::ietf;
  bool has_dashboard = true;
  /// Empty for none, and "-" for standard output.
  std::string decision_log{};
  ClientLimits clients{};
  /// Unset, those lines go to the store's log.
  Audit audit{};
};

}  // namespace ratewell
