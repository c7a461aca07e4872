#include "store/redis/connection/socket_dialer.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include "base/ip_address.hpp"

namespace ratewell::redis {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Stream = asio::generic::stream_protocol;

/// What one attempt to reach a host leaves for the next.
struct HostNotes {
  /// From a lookup that outlasted its attempt. Without it, a slow name server would fail them all.
  tcp::resolver::results_type late_answer;
  /// Chooses the address to start with, so that one that drops packets is not always first.
  std::size_t unfinished_connects = 0;
  /// If so, its silence is no sign of TLS.
  bool has_answered = false;
};

/// Outlives its link for as long as Asio holds a handler.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(asio::io_context& context, Link::Listener& listener, std::shared_ptr<HostNotes> notes)
      : resolver_(context), socket_(context), listener_(&listener), notes_(std::move(notes)) {}

  /// The server's certificate must be pinned, or for one of `names`.
  void use_tls(TlsContext& context, const std::vector<std::string>& names, bool verifies) {
    tls_.emplace(socket_, SSL_new(context.current().get()));
    tls_->set_verify_mode(asio::ssl::verify_peer);
    tls_->set_verify_callback([this, &context, names, verifies](bool trusted,
                                                                asio::ssl::verify_context& chain) {
      if (!verifies || context.pins(X509_STORE_CTX_get0_cert(chain.native_handle()))) return true;
      const bool fits = std::ranges::any_of(names, [&](const std::string& name) {
        return asio::ssl::host_name_verification(name)(trusted, chain);
      });
      if (!fits) {
        certificate_problem_ = trusted
                                   ? "is not for " + names.front()
                                   : std::string("is not trusted: ") +
                                         X509_verify_cert_error_string(
                                             X509_STORE_CTX_get_error(chain.native_handle())) +
                                         "; to trust it, give it or its authority as --store-ca";
      }
      return fits;
    });
    const auto name =
        std::ranges::find_if_not(names, [](auto& n) { return IpAddress::parse(n).has_value(); });
    if (name != names.end()) SSL_set_tlsext_host_name(tls_->native_handle(), name->c_str());
  }

  /// Asio resolves on a thread of its own, afresh each time.
  void connect(const HostPort& address) {
    if (address.is_unix_socket())
      return connect_to({asio::local::stream_protocol::endpoint(address.host)});
    if (!notes_->late_answer.empty()) return on_resolved(std::exchange(notes_->late_answer, {}));
    resolver_.async_resolve(
        address.host, std::to_string(address.port), tcp::resolver::numeric_service,
        [this, go_on = then(&Channel::on_resolved)](const error_code& error, const auto& results) {
          if (listener_ == nullptr) notes_->late_answer = results;
          go_on(error, results);
        });
  }

  [[nodiscard]] std::string_view hint() const {
    if (tls_ && connected_ && !open_) return "; if it does not use TLS, write redis://";
    return !tls_ && open_ && !notes_->has_answered ? "; if it uses TLS, write rediss://" : "";
  }

  void send(std::string_view command) {
    queued_ += command;
    write();
  }

  void close() {
    listener_ = nullptr;
    resolver_.cancel();
    error_code ignored;
    // A reset, or the kernel would go on sending calls that we have already answered for.
    socket_.set_option(asio::socket_base::linger(true, 0), ignored);
    socket_.close(ignored);
  }

 private:
  /// A completion handler that goes on to `step`, unless there was an error or we are closed.
  template <class... Arguments>
  struct Then {
    std::shared_ptr<Channel> self;
    void (Channel::*step)(Arguments...);

    void operator()(const error_code& error, Arguments... arguments) const {
      if (self->listener_ == nullptr) return;
      if (error) return self->lose(self->explain(error));
      self->listener_->on_progress();
      (*self.*step)(std::move(arguments)...);
    }
  };
  template <class... Arguments>
  Then<Arguments...> then(void (Channel::*step)(Arguments...)) {
    return {shared_from_this(), step};
  }

  void on_resolved(const tcp::resolver::results_type& results) {
    std::vector<Stream::endpoint> endpoints;
    for (const auto& result : results) endpoints.emplace_back(result.endpoint());
    const auto first =
        static_cast<std::ptrdiff_t>(notes_->unfinished_connects++ % endpoints.size());
    std::ranges::rotate(endpoints, endpoints.begin() + first);
    connect_to(endpoints);
  }

  void connect_to(const std::vector<Stream::endpoint>& endpoints) {
    asio::async_connect(socket_, endpoints, then(&Channel::on_connected));
  }

  void on_connected(const Stream::endpoint& /*endpoint*/) {
    connected_ = true;
    --notes_->unfinished_connects;
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    if (!tls_) return on_open();
    tls_->async_handshake(asio::ssl::stream_base::client, then(&Channel::on_open));
  }

  void on_open() {
    open_ = true;
    write();
    read();
  }

  void write() {
    if (!open_ || !sending_.empty() || queued_.empty()) return;
    sending_.swap(queued_);
    // An error is left to the read, which may first find the server's reason for closing.
    const auto written = [self = shared_from_this()](const error_code& error,
                                                     std::size_t /*size*/) {
      if (error || self->listener_ == nullptr) return;
      self->sending_.clear();
      self->write();
    };
    tls_ ? asio::async_write(*tls_, asio::buffer(sending_), written)
         : asio::async_write(socket_, asio::buffer(sending_), written);
  }

  void read() {
    tls_ ? tls_->async_read_some(asio::buffer(received_), then(&Channel::on_read))
         : socket_.async_read_some(asio::buffer(received_), then(&Channel::on_read));
  }

  void on_read(std::size_t size) {
    notes_->has_answered = true;
    reader_.feed({received_.data(), size});
    while (const auto reply = reader_.next()) {
      listener_->on_reply(*reply);
      if (listener_ == nullptr) return;
    }
    if (reader_.broken()) return lose({"it does not speak the Redis protocol", true});
    read();
  }

  [[nodiscard]] Fault explain(const error_code& error) const {
    if (!certificate_problem_.empty()) return {"its certificate " + certificate_problem_, true};
    if (error == asio::error::eof || error == asio::ssl::error::stream_truncated) {
      return {.message = "connection closed", .is_hang_up = open_};
    }
    if (error.category() != asio::error::get_ssl_category()) {
      return {.message = error.message(), .is_hang_up = open_};
    }
    return {"TLS failed: " + error.message(), true};
  }

  void lose(const Fault& fault) {
    Link::Listener* listener = listener_;
    close();
    listener->on_lost(fault);
  }

  tcp::resolver resolver_;
  Stream::socket socket_;
  std::optional<asio::ssl::stream<Stream::socket&>> tls_;
  std::string certificate_problem_;
  Link::Listener* listener_;
  std::shared_ptr<HostNotes> notes_;
  bool connected_ = false;
  bool open_ = false;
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
  [[nodiscard]] std::string_view hint() const override { return channel_->hint(); }

 private:
  std::shared_ptr<Channel> channel_;
};

class SocketDialer final : public Dialer {
 public:
  SocketDialer(EventLoop& loop, const Location& location, TlsContext* tls)
      : loop_(loop), location_(location), tls_(tls) {}

  std::unique_ptr<Link> dial(const HostPort& address, Link::Listener& listener) override {
    const auto& notes = notes_.try_emplace(address, std::make_shared<HostNotes>()).first->second;
    auto channel = std::make_shared<Channel>(loop_.context(), listener, notes);
    if (tls_ != nullptr) channel->use_tls(*tls_, names_for(address), location_.verifies);
    channel->connect(address);
    return std::make_unique<SocketLink>(std::move(channel));
  }

 private:
  /// Cluster and Sentinel mostly announce bare addresses, which a certificate rarely lists. One for
  /// a host in the URL is then as good, since that is who vouched for the address.
  [[nodiscard]] std::vector<std::string> names_for(const HostPort& address) const {
    std::vector<std::string> names{address.host};
    if (IpAddress::parse(address.host)) {
      for (const HostPort& given : location_.addresses) names.push_back(given.host);
    }
    return names;
  }

  EventLoop& loop_;
  const Location& location_;
  TlsContext* tls_;
  std::map<HostPort, std::shared_ptr<HostNotes>> notes_;
};

}  // namespace

std::shared_ptr<Dialer> make_socket_dialer(EventLoop& loop, const Location& location,
                                           TlsContext* tls) {
  return std::make_shared<SocketDialer>(loop, location, tls);
}

}  // namespace ratewell::redis
