#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "base/host_port.hpp"
#include "io/event_loop.hpp"
#include "server/metrics/monitor.hpp"
#include "server/net/protocol.hpp"
#include "server/server_options.hpp"

namespace ratewell {

/// Accepts connections on any number of addresses, and distributes them over event loops.
class Listener {
 public:
  /// Called on the loop whose index it is given.
  using ProtocolFactory = std::function<std::shared_ptr<Protocol>(std::size_t loop, Transport&)>;

  struct Binding {
    /// With the port that the system chose, if it was 0.
    HostPort address;
    /// To be set before `start`.
    ProtocolFactory make_protocol{};
  };

  /// Stop the loops before destroying it.
  Listener(const std::vector<EventLoop*>& loops, const ClientLimits& limits, Monitor& monitor);
  ~Listener();

  /// Accepts nothing yet. Throws `ConfigError`.
  Binding& bind(const HostPort& address, std::filesystem::perms socket_mode);
  /// Not for after `drain`.
  [[nodiscard]] bool has_lost_a_socket_file() const;
  void start();
  /// Passes the news to each connection, and goes on accepting.
  void announce_stop();
  /// Stops accepting, and has each connection close once it has answered what is under way.
  void drain();
  /// Returns when no connection is left, or at the deadline.
  void wait_until_empty(Instant deadline);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ratewell
