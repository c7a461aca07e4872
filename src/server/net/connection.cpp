#include "server/net/connection.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>

namespace ratewell {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Phase = Protocol::Phase;

constexpr std::size_t least_read = 2048;
constexpr std::size_t most_read = std::size_t{32} * 1024;
constexpr std::chrono::milliseconds linger(500);

/// A Unix socket's peer counts as loopback.
IpAddress peer_of(const Connection::Socket& socket) {
  error_code error;
  const auto remote = socket.remote_endpoint(error);
  if (error) return {};
  asio::ip::tcp::endpoint peer(asio::ip::address_v4::loopback(), 0);
  if (remote.protocol().family() != AF_UNIX) std::memcpy(peer.data(), remote.data(), remote.size());
  return IpAddress::parse(peer.address().to_string()).value_or(IpAddress());
}

}  // namespace

Connection::Connection(EventLoop& loop, Socket socket, const ClientLimits& limits)
    : loop_(loop), socket_(std::move(socket)), limits_(limits), timer_(loop.make_timer()) {}

void Connection::start(std::shared_ptr<Protocol> protocol, std::function<void()> on_closed) {
  protocol_ = std::move(protocol);
  on_closed_ = std::move(on_closed);
  error_code ignored;
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  socket_.non_blocking(true, ignored);
  peer_ = peer_of(socket_);
  advance();
}

void Connection::announce_stop() {
  if (protocol_) protocol_->announce_stop();
}

void Connection::drain() {
  if (!protocol_) return;
  protocol_->dismiss();
  wake();
}

void Connection::close() {
  if (!protocol_) return;
  std::exchange(protocol_, nullptr)->on_close();
  error_code ignored;
  socket_.close(ignored);
  timer_.reset();
  std::exchange(on_closed_, nullptr)();
}

void Connection::wake() {
  // Posted, so that all the answers of this turn of the loop leave in one write.
  if (std::exchange(advance_due_, true)) return;
  asio::post(loop_.context(), [self = shared_from_this()] { self->advance(); });
}

void Connection::advance() {
  if (!protocol_) return;
  advance_due_ = true;
  offer_input();
  const bool was_blocked = output_.size() >= max_unsent_bytes;
  if (input_ended_ && !was_blocked && protocol_->phase() != Phase::saturated) protocol_->drain();
  advance_due_ = false;
  write();
  if (!protocol_) return;

  if (writing_) return wait_for(Wait::taking_output);
  if (was_blocked) return wake();

  switch (protocol_->phase()) {
    case Phase::idle:
      wait_for(Wait::next_request);
      // Asio tries a read at once. After the other connections' turns, it may find something.
      return asio::post(loop_.context(), [self = shared_from_this()] { self->read(); });
    case Phase::receiving:
      wait_for(Wait::rest_of_request);
      return read();
    case Phase::working:
      wait_for(Wait::nothing);
      return read();
    case Phase::saturated:
      return wait_for(Wait::nothing);
    case Phase::finished:
      return hang_up();
  }
}

void Connection::hang_up() {
  if (input_ended_) return close();
  // Closing with input unread would reset the connection, and the client could lose our reply.
  error_code ignored;
  socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  input_start_ = input_end_;
  wait_for(Wait::hang_up);
  read();
}

void Connection::offer_input() {
  std::string_view input = std::string_view(input_).substr(input_start_, input_end_ - input_start_);
  protocol_->on_input(input);
  input_start_ = input_end_ - input.size();
}

void Connection::read() {
  if (reading_ || input_ended_ || !protocol_) return;
  // A read that filled the buffer earns a larger one, and an idle connection keeps a small one.
  const bool was_full = input_end_ == input_.size();
  const std::size_t room =
      std::clamp(was_full ? 2 * input_end_ : input_end_, least_read, most_read);
  std::copy(input_.data() + input_start_, input_.data() + input_end_, input_.data());
  input_end_ -= std::exchange(input_start_, 0);
  input_.resize(input_end_ + room);
  if (input_.capacity() > 4 * input_.size()) input_.shrink_to_fit();

  reading_ = true;
  socket_.async_read_some(asio::buffer(input_) + input_end_,
                          [self = shared_from_this()](const error_code& error, std::size_t size) {
                            self->reading_ = false;
                            if (error && error != asio::error::eof) return self->close();
                            self->input_ended_ = error.failed();
                            self->input_end_ += size;
                            self->advance();
                          });
}

void Connection::write() {
  if (writing_ || output_.empty()) return;
  // Nearly always the socket takes it all, with no need to go round the loop.
  error_code error;
  output_.erase(0, socket_.write_some(asio::buffer(output_), error));
  if (error && error != asio::error::would_block) return close();
  if (!error) wait_ = Wait::nothing;
  if (output_.empty()) {
    if (output_.capacity() > most_read) output_.shrink_to_fit();
    return;
  }

  writing_ = true;
  socket_.async_wait(asio::socket_base::wait_write,
                     [self = shared_from_this()](const error_code& /*error*/) {
                       self->writing_ = false;
                       self->advance();
                     });
}

void Connection::wait_for(Wait wait) {
  // The same wait keeps its deadline, or a byte now and then could hold a connection for ever.
  if (std::exchange(wait_, wait) == wait || wait == Wait::nothing) return;
  const auto allowed = wait == Wait::next_request ? limits_.idle_timeout : limits_.client_timeout;
  wait_began_ = loop_.now();
  deadline_ = wait_began_ + (wait == Wait::hang_up ? linger : allowed);
  // A deadline mostly moves later, and then the timer finds that out when it fires.
  if (deadline_ < timer_due_) set_timer();
}

void Connection::set_timer() {
  timer_due_ = deadline_;
  timer_->set(std::chrono::ceil<std::chrono::microseconds>(deadline_ - loop_.now()),
              [this] { shared_from_this()->on_timer(); });
}

void Connection::on_timer() {
  timer_due_ = Instant::max();
  if (wait_ == Wait::nothing) return;
  if (loop_.now() < deadline_) return set_timer();
  if (wait_ == Wait::next_request) return drain();
  wait_ == Wait::rest_of_request ? protocol_->on_stall() : close();
}

}  // namespace ratewell
