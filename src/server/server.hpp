#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/host_port.hpp"
#include "ratewell/options.hpp"
#include "ratewell/rules.hpp"
#include "server/listener.hpp"

namespace ratewell {

struct ServerOptions {
  HostPort http;
  std::size_t threads = 1;
  std::string admin_token{};
  Timeouts timeouts{};
};

/// Serves from its construction, on threads of its own, until its destruction.
class Server {
 public:
  /// Throws `ConfigError`.
  Server(const Rules& rules, const Options& store_options, const ServerOptions& options);
  /// Answers the requests under way, for a few seconds at most.
  ~Server();

  [[nodiscard]] const HostPort& http_address() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ratewell
