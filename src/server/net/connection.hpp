#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <boost/asio/generic/stream_protocol.hpp>

#include "io/event_loop.hpp"
#include "server/net/protocol.hpp"
#include "server/server_options.hpp"

namespace ratewell {

/// Moves bytes between a client's socket and a protocol, and bounds what a client can hold on to.
/// It lives on one event loop.
class Connection final : public Transport, public std::enable_shared_from_this<Connection> {
 public:
  using Socket = boost::asio::generic::stream_protocol::socket;

  Connection(EventLoop& loop, Socket socket, const ClientLimits& limits);

  void start(std::shared_ptr<Protocol> protocol, std::function<void()> on_closed);
  void announce_stop();
  void drain();
  void close();

  /// When we began to wait for the client, or `max()` if we are not waiting.
  [[nodiscard]] Instant waiting_since() const {
    return wait_ == Wait::nothing ? Instant::max() : wait_began_;
  }

  [[nodiscard]] const IpAddress& peer() const override { return peer_; }
  std::string& output() override { return output_; }
  void wake() override;

 private:
  /// What we wait for the client to do.
  enum class Wait : std::uint8_t { nothing, next_request, rest_of_request, taking_output, hang_up };

  void advance();
  void hang_up();
  void offer_input();
  void read();
  void write();
  void wait_for(Wait wait);
  void set_timer();
  void on_timer();

  EventLoop& loop_;
  Socket socket_;
  IpAddress peer_;
  const ClientLimits& limits_;
  std::shared_ptr<Protocol> protocol_;
  std::function<void()> on_closed_;

  /// Bytes from `input_start_` to `input_end_` are read and not yet taken.
  std::string input_;
  std::size_t input_start_ = 0;
  std::size_t input_end_ = 0;
  bool reading_ = false;
  bool input_ended_ = false;

  std::string output_;
  bool writing_ = false;
  bool advance_due_ = false;

  Wait wait_ = Wait::nothing;
  Instant wait_began_{};
  Instant deadline_ = Instant::max();
  Instant timer_due_ = Instant::max();
  std::unique_ptr<Timer> timer_;
};

}  // namespace ratewell
