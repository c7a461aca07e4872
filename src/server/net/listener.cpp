#include "server/net/listener.hpp"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <fmt/format.h>

#include "base/text.hpp"
#include "ratewell/error.hpp"
#include "server/net/connection.hpp"
#include "server/net/socket_file.hpp"

namespace ratewell {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using AnyStream = asio::generic::stream_protocol;
using AnyAcceptor = asio::basic_socket_acceptor<AnyStream>;

class Listener::Impl {
 public:
  Impl(const std::vector<EventLoop*>& loops, const ClientLimits& limits, Monitor& monitor)
      : limits_(limits), monitor_(monitor) {
    for (EventLoop* loop : loops) groups_.push_back({loop});
  }

  ~Impl() {
    for (const LoopConnections& group : groups_) {
      for (const auto& connection : std::list(group.connections)) connection->close();
    }
  }

  Binding& bind(const HostPort& address, std::filesystem::perms socket_mode) try {
    return address.is_unix_socket() ? bind_unix(address, socket_mode) : bind_tcp(address);
  } catch (const std::system_error& error) {
    throw cannot_listen(address, error.code().message());
  } catch (const boost::system::system_error& error) {
    throw cannot_listen(address, error.code().message());
  }

  [[nodiscard]] bool has_lost_a_socket_file() const {
    return std::ranges::any_of(acceptors_, [](const Acceptor& acceptor) {
      return acceptor.file && !acceptor.file->is_in_place();
    });
  }

  void start() {
    count(+1);
    groups_[0].loop->post([this] {
      for (Acceptor& acceptor : acceptors_) accept(acceptor);
    });
  }

  void announce_stop() {
    for (LoopConnections& group : groups_) {
      group.loop->post([&group] {
        for (const auto& connection : group.connections) connection->announce_stop();
      });
    }
  }

  void drain() {
    groups_[0].loop->post([this] {
      error_code ignored;
      for (Acceptor& acceptor : acceptors_) {
        acceptor.file.reset();
        acceptor.socket.close(ignored);
      }
      // Posted from here, so that it comes after every connection handed out so far.
      for (LoopConnections& group : groups_) {
        group.loop->post([&group] {
          for (const auto& connection : group.connections) connection->drain();
        });
      }
      count(-1);
    });
  }

  void wait_until_empty(Instant deadline) {
    std::unique_lock lock(mutex_);
    emptied_.wait_until(lock, deadline, [this] { return open_sockets_ == 0; });
  }

 private:
  /// One loop's connections, touched only on its thread.
  struct LoopConnections {
    EventLoop* loop;
    std::list<std::shared_ptr<Connection>> connections{};
  };

  /// Touched only on the first loop's thread.
  struct Acceptor {
    Binding binding;
    AnyStream family;
    AnyAcceptor socket;
    std::unique_ptr<Timer> pause;
    std::unique_ptr<SocketFile> file{};
  };

  static ConfigError cannot_listen(const HostPort& address, const std::string& cause) {
    return ConfigError{fmt::format("cannot listen on {}: {}", printable(address.text()), cause)};
  }

  Binding& bind_tcp(const HostPort& address) {
    EventLoop& loop = *groups_[0].loop;
    tcp::resolver resolver(loop.context());
    const auto found = resolver.resolve(address.host, std::to_string(address.port),
                                        tcp::resolver::numeric_service);
    tcp::acceptor acceptor(loop.context(), found.begin()->endpoint());
    const tcp::endpoint bound = acceptor.local_endpoint();
    return acceptors_
        .emplace_back(Binding{{bound.address().to_string(), bound.port()}}, bound.protocol(),
                      std::move(acceptor), loop.make_timer())
        .binding;
  }

  Binding& bind_unix(const HostPort& address, std::filesystem::perms mode) {
    EventLoop& loop = *groups_[0].loop;
    const asio::local::stream_protocol::endpoint path(address.host);
    remove_stale_socket(address.host);
    AnyAcceptor acceptor(loop.context(), AnyStream(path.protocol()));
    acceptor.bind(path);
    auto file = std::make_unique<SocketFile>(address.host);
    // Before listening, so that nobody else gets in meanwhile.
    std::filesystem::permissions(address.host, mode);
    acceptor.listen();
    return acceptors_
        .emplace_back(Binding{address}, path.protocol(), std::move(acceptor), loop.make_timer(),
                      std::move(file))
        .binding;
  }

  void accept(Acceptor& acceptor) {
    if (!acceptor.socket.is_open()) return;
    acceptor.socket.async_accept(
        [this, &acceptor](const error_code& error, Connection::Socket socket) {
          if (!acceptor.socket.is_open()) return;
          if (error) return pause_accepting(acceptor);
          const std::size_t index = accepted_++ % groups_.size();
          count(+1);
          groups_[index].loop->post([this, &acceptor, index, handle = socket.release()] {
            adopt(acceptor, index, handle);
          });
          accept(acceptor);
        });
  }

  /// Out of file descriptors, most likely. Trying again at once would spin.
  void pause_accepting(Acceptor& acceptor) {
    monitor_.notices.warn("a connection could not be accepted; raise the limit on open files");
    for (LoopConnections& group : groups_) group.loop->post([&group] { make_room(group); });
    acceptor.pause->set(std::chrono::milliseconds(20), [this, &acceptor] { accept(acceptor); });
  }

  /// Closes a connection whose client has long kept us waiting, so that those who hold connections
  /// and do nothing cannot lock others out. It looks at a few, and at the next few next time.
  static bool make_room(LoopConnections& group) {
    constexpr std::size_t most_looked_at = 32;
    std::shared_ptr<Connection> idlest;
    Instant since = Instant::max();
    for (auto left = std::min(most_looked_at, group.connections.size()); left > 0; --left) {
      const auto next = group.connections.begin();
      if ((*next)->waiting_since() < since)
        std::tie(idlest, since) = std::pair(*next, (*next)->waiting_since());
      group.connections.splice(group.connections.end(), group.connections, next);
    }
    if (idlest) idlest->close();
    return idlest != nullptr;
  }

  [[nodiscard]] bool is_full(std::size_t spare = 0) const {
    return std::cmp_greater_equal(monitor_.connections.load(), limits_.max_connections + spare);
  }

  void adopt(const Acceptor& acceptor, std::size_t index, int handle) {
    LoopConnections& group = groups_[index];
    Connection::Socket socket(group.loop->context(), acceptor.family, handle);
    if (is_full()) {
      monitor_.notices.warn(
          "the limit on connections is reached, so idle ones are being closed; "
          "raise --max-connections and the limit on open files");
      // With none idle here, another loop may have one. Meanwhile we go a little over.
      if (!make_room(group)) {
        for (LoopConnections& other : groups_) {
          if (&other != &group)
            other.loop->post([this, &other] {
              if (is_full(1)) make_room(other);
            });
        }
        if (is_full(groups_.size() - 1)) return count(-1);
      }
    }
    ++monitor_.connections;
    const auto connection = std::make_shared<Connection>(*group.loop, std::move(socket), limits_);
    const auto place = group.connections.insert(group.connections.end(), connection);
    connection->start(acceptor.binding.make_protocol(index, *connection), [this, &group, place] {
      group.connections.erase(place);
      --monitor_.connections;
      count(-1);
    });
  }

  void count(int change) {
    const std::scoped_lock lock(mutex_);
    open_sockets_ += change;
    if (open_sockets_ == 0) emptied_.notify_all();
  }

  const ClientLimits& limits_;
  Monitor& monitor_;
  std::vector<LoopConnections> groups_;
  std::list<Acceptor> acceptors_;
  std::size_t accepted_ = 0;

  std::mutex mutex_;
  std::condition_variable emptied_;
  int open_sockets_ = 0;
};

Listener::Listener(const std::vector<EventLoop*>& loops, const ClientLimits& limits,
                   Monitor& monitor)
    : impl_(std::make_unique<Impl>(loops, limits, monitor)) {}
Listener::~Listener() = default;

Listener::Binding& Listener::bind(const HostPort& address, std::filesystem::perms socket_mode) {
  return impl_->bind(address, socket_mode);
}
bool Listener::has_lost_a_socket_file() const { return impl_->has_lost_a_socket_file(); }
void Listener::start() { impl_->start(); }
void Listener::announce_stop() { impl_->announce_stop(); }
void Listener::drain() { impl_->drain(); }
void Listener::wait_until_empty(Instant deadline) { impl_->wait_until_empty(deadline); }

}  // namespace ratewell
