#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "base/host_port.hpp"
#include "store/redis/connection/resp.hpp"

namespace ratewell::redis {

/// Why a server cannot be used.
struct Fault {
  std::string message;
  /// Waiting will not help: a password, a certificate or a permission is wrong.
  bool is_misconfiguration = false;
  /// The connection was not closed: the server stopped answering.
  bool is_silence = false;
  /// The server is out of memory.
  bool is_full = false;
  /// The server took the connection and then closed it, as twemproxy does on a command it lacks.
  bool is_hang_up = false;
  /// The host is turning clients away, so the pause between tries should grow, up to this.
  std::chrono::milliseconds longest_pause{};
};

/// A connection that carries commands and replies. Destroying it closes it and ends all calls to
/// its listener, and is safe from within one.
class Link {
 public:
  class Listener {
   public:
    /// Some bytes arrived, or a step of connecting ended.
    virtual void on_progress() = 0;
    virtual void on_reply(const Reply& reply) = 0;
    /// The last call.
    virtual void on_lost(const Fault& fault) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Link() = default;
  /// May be called while the link is still connecting. Never calls the listener itself.
  virtual void send(std::string_view command) = 0;
  /// What to add to a message if the link fails at this stage.
  [[nodiscard]] virtual std::string_view hint() const { return {}; }
};

/// Makes links: to real servers, or in a simulation.
class Dialer {
 public:
  virtual ~Dialer() = default;
  virtual std::unique_ptr<Link> dial(const HostPort& address, Link::Listener& listener) = 0;
};

}  // namespace ratewell::redis
