#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/ip_address.hpp"

namespace ratewell {

/// With this much output unsent, a connection takes no more requests.
inline constexpr std::size_t max_unsent_bytes = std::size_t{64} * 1024;

/// What a protocol sees of its connection.
class Transport {
 public:
  [[nodiscard]] virtual const IpAddress& peer() const = 0;
  /// Bytes appended here are sent at the next `wake`, or once `Protocol::on_input` returns.
  virtual std::string& output() = 0;
  /// Says that there is output, or that the protocol's phase changed, outside `on_input`.
  virtual void wake() = 0;

 protected:
  ~Transport() = default;
};

/// One connection's protocol state machine, with no socket in it.
class Protocol {
 public:
  enum class Phase : std::uint8_t {
    idle,
    /// Part of a request has arrived.
    receiving,
    /// Answers are due, and more input is welcome.
    working,
    /// Answers are due, and no input is read until some are given.
    saturated,
    /// Everything is said: the connection closes once its output is sent.
    finished,
  };

  virtual ~Protocol() = default;

  /// Takes what it can from the front of `input`. The rest is offered again later.
  virtual void on_input(std::string_view& input) = 0;
  /// The server will stop soon, and serves as usual until then.
  virtual void announce_stop() {}
  /// Take no new request, and finish once those under way are answered.
  virtual void drain() = 0;
  /// The same, when it is the server that wants the connection to end.
  virtual void dismiss() { drain(); }
  /// The client stalled in mid-request. Must lead to `finished`.
  virtual void on_stall() = 0;
  /// The connection is gone, and its `Transport` with it.
  virtual void on_close() = 0;

  [[nodiscard]] virtual Phase phase() const = 0;
};

}  // namespace ratewell
