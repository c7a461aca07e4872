#pragma once

#include <chrono>
#include <memory>

#include "ratewell/options.hpp"
#include "server/reload/live_rules.hpp"
#include "server/server_options.hpp"

namespace ratewell {

/// Serves from its construction, on threads of its own, until its destruction.
class Server {
 public:
  /// Throws `ConfigError`.
  Server(const RuleSources& rules, const Options& store_options, const ServerOptions& options);
  /// Answers the requests under way, if that takes no more than the longest delay and a few
  /// seconds.
  ~Server();

  /// Fails health checks from now on, and serves as before. Returns how long proxies should be
  /// given to turn elsewhere.
  std::chrono::milliseconds announce_stop();

  /// With the ports that the system chose.
  [[nodiscard]] const std::vector<Endpoint>& endpoints() const;
  LiveRules& rules();
  [[nodiscard]] bool has_clients() const;
  /// Then no new client can reach it there.
  [[nodiscard]] bool has_lost_a_socket_file() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ratewell
