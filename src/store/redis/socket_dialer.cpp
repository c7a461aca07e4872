#include "store/redis/socket_dialer.hpp"

#include <array>
#include <string>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

namespace ratewell::redis {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// Outlives its link for as long as Asio holds a handler.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(asio::io_context& context, Link::Listener& listener)
      : resolver_(context), socket_(context), listener_(&listener) {}

  void connect(const HostPort& address) {
    resolver_.async_resolve(address.host, std::to_string(address.port),
                            tcp::resolver::numeric_service, then(&Channel::on_resolved));
  }

  void send(std::string_view command) {
    queued_ += command;
    write();
  }

  void close() {
    listener_ = nullptr;
    resolver_.cancel();
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  /// A completion handler that goes on to `step`, unless there was an error or we are closed.
  template <class Argument>
  struct Then {
    std::shared_ptr<Channel> self;
    void (Channel::*step)(Argument);

    void operator()(const error_code& error, Argument argument) const {
      if (self->listener_ == nullptr) return;
      if (error)
        return self->lose(error == asio::error::eof ? "connection closed" : error.message());
      (*self.*step)(std::move(argument));
    }
  };
  template <class Argument>
  Then<Argument> then(void (Channel::*step)(Argument)) {
    return {shared_from_this(), step};
  }

  void on_resolved(const tcp::resolver::results_type& endpoints) {
    listener_->on_progress();
    asio::async_connect(socket_, endpoints, then(&Channel::on_connected));
  }

  void on_connected(const tcp::endpoint& /*endpoint*/) {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    socket_.set_option(tcp::socket::keep_alive(true), ignored);
    connected_ = true;
    listener_->on_progress();
    write();
    read();
  }

  void write() {
    if (!connected_ || !sending_.empty() || queued_.empty()) return;
    sending_.swap(queued_);
    socket_.async_write_some(asio::buffer(sending_), then(&Channel::on_written));
  }

  void on_written(std::size_t size) {
    queued_.insert(0, sending_, size);
    sending_.clear();
    write();
  }

  void read() { socket_.async_read_some(asio::buffer(received_), then(&Channel::on_read)); }

  void on_read(std::size_t size) {
    listener_->on_progress();
    reader_.feed({received_.data(), size});
    while (const auto reply = reader_.next()) {
      listener_->on_reply(*reply);
      if (listener_ == nullptr) return;
    }
    if (reader_.broken()) return lose("it does not speak the Redis protocol");
    read();
  }

  void lose(std::string why) {
    Link::Listener* listener = listener_;
    close();
    listener->on_lost({std::move(why)});
  }

  tcp::resolver resolver_;
  tcp::socket socket_;
  Link::Listener* listener_;
  bool connected_ = false;
  std::string queued_;
  std::string sending_;
  std::array<char, std::size_t{16} * 1024> received_{};
  ReplyReader reader_;
};

class SocketLink final : public Link {
 public:
  explicit SocketLink(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}
  ~SocketLink() override { channel_->close(); }
  void send(std::string_view command) override { channel_->send(command); }

 private:
  std::shared_ptr<Channel> channel_;
};

class SocketDialer final : public Dialer {
 public:
  explicit SocketDialer(EventLoop& loop) : loop_(loop) {}

  std::unique_ptr<Link> dial(const HostPort& address, Link::Listener& listener) override {
    auto channel = std::make_shared<Channel>(loop_.context(), listener);
    channel->connect(address);
    return std::make_unique<SocketLink>(std::move(channel));
  }

 private:
  EventLoop& loop_;
};

}  // namespace

std::unique_ptr<Dialer> make_socket_dialer(EventLoop& loop) {
  return std::make_unique<SocketDialer>(loop);
}

}  // namespace ratewell::redis
