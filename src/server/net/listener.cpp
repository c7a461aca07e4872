#include "server/net/listener.hpp"

#include <condition_variable>
#include <list>
#include <mutex>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <fmt/format.h>

#include "ratewell/error.hpp"
#include "server/net/connection.hpp"

namespace ratewell {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

class Listener::Impl {
 public:
  Impl(const std::vector<EventLoop*>& loops, const ClientLimits& limits, Monitor& monitor)
      : limits_(limits), monitor_(monitor) {
    for (EventLoop* loop : loops) lanes_.push_back({loop});
  }

  ~Impl() {
    for (const Lane& lane : lanes_) {
      for (const auto& connection : std::list(lane.connections)) connection->close();
    }
  }

  Door& bind(const HostPort& address) try {
    EventLoop& loop = *lanes_[0].loop;
    tcp::resolver resolver(loop.context());
    const auto found = resolver.resolve(address.host, std::to_string(address.port),
                                        tcp::resolver::numeric_service);
    tcp::acceptor acceptor(loop.context(), found.begin()->endpoint());
    const tcp::endpoint bound = acceptor.local_endpoint();
    return entrances_
        .emplace_back(Door{{bound.address().to_string(), bound.port()}}, bound.protocol(),
                      std::move(acceptor), loop.make_timer())
        .door;
  } catch (const boost::system::system_error& error) {
    throw ConfigError(
        fmt::format("cannot listen on {}: {}", address.text(), error.code().message()));
  }

  void start() {
    count(+1);
    lanes_[0].loop->post([this] {
      for (Entrance& entrance : entrances_) accept(entrance);
    });
  }

  void wind_down() {
    lanes_[0].loop->post([this] {
      error_code ignored;
      for (Entrance& entrance : entrances_) entrance.acceptor.close(ignored);
      // Posted from here, so that it comes after every connection handed out so far.
      for (Lane& lane : lanes_) {
        lane.loop->post([&lane] {
          for (const auto& connection : lane.connections) connection->wind_down();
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
  struct Lane {
    EventLoop* loop;
    std::list<std::shared_ptr<Connection>> connections{};
  };

  /// Touched only on the first loop's thread.
  struct Entrance {
    Door door;
    tcp family;
    tcp::acceptor acceptor;
    std::unique_ptr<Timer> pause;
  };

  void accept(Entrance& entrance) {
    if (!entrance.acceptor.is_open()) return;
    entrance.acceptor.async_accept([this, &entrance](const error_code& error, tcp::socket socket) {
      if (!entrance.acceptor.is_open()) return;
      if (error) return pause_accepting(entrance);
      const std::size_t index = accepted_++ % lanes_.size();
      count(+1);
      lanes_[index].loop->post(
          [this, &entrance, index, handle = socket.release()] { adopt(entrance, index, handle); });
      accept(entrance);
    });
  }

  /// Out of file descriptors, most likely. Trying again at once would spin.
  void pause_accepting(Entrance& entrance) {
    monitor_.notices.warn("a connection could not be accepted; raise the limit on open files");
    for (Lane& lane : lanes_) lane.loop->post([&lane] { make_room(lane); });
    entrance.pause->set(std::chrono::milliseconds(20), [this, &entrance] { accept(entrance); });
  }

  /// Closes a connection whose client has long kept us waiting, so that those who hold connections
  /// and do nothing cannot lock others out. It looks at a few, and at the next few next time.
  static bool make_room(Lane& lane) {
    constexpr std::size_t most_looked_at = 32;
    std::shared_ptr<Connection> idlest;
    Instant since = Instant::max();
    for (auto left = std::min(most_looked_at, lane.connections.size()); left > 0; --left) {
      const auto next = lane.connections.begin();
      if ((*next)->waiting_since() < since)
        std::tie(idlest, since) = std::pair(*next, (*next)->waiting_since());
      lane.connections.splice(lane.connections.end(), lane.connections, next);
    }
    if (idlest) idlest->close();
    return idlest != nullptr;
  }

  [[nodiscard]] bool is_full(std::size_t spare = 0) const {
    return std::cmp_greater_equal(monitor_.connections.load(), limits_.max_connections + spare);
  }

  void adopt(const Entrance& entrance, std::size_t index, tcp::socket::native_handle_type handle) {
    Lane& lane = lanes_[index];
    tcp::socket socket(lane.loop->context(), entrance.family, handle);
    if (is_full()) {
      monitor_.notices.warn(
          "the limit on connections is reached, so idle ones are being closed; "
          "raise --max-connections and the limit on open files");
      // With none idle here, another loop may have one. Meanwhile we go a little over.
      if (!make_room(lane)) {
        for (Lane& other : lanes_) {
          if (&other != &lane)
            other.loop->post([this, &other] {
              if (is_full(1)) make_room(other);
            });
        }
        if (is_full(lanes_.size() - 1)) return count(-1);
      }
    }
    ++monitor_.connections;
    const auto connection = std::make_shared<Connection>(*lane.loop, std::move(socket), limits_);
    const auto place = lane.connections.insert(lane.connections.end(), connection);
    connection->start(entrance.door.make_protocol(index, *connection), [this, &lane, place] {
      lane.connections.erase(place);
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
  std::vector<Lane> lanes_;
  std::list<Entrance> entrances_;
  std::size_t accepted_ = 0;

  std::mutex mutex_;
  std::condition_variable emptied_;
  int open_sockets_ = 0;
};

Listener::Listener(const std::vector<EventLoop*>& loops, const ClientLimits& limits,
                   Monitor& monitor)
    : impl_(std::make_unique<Impl>(loops, limits, monitor)) {}
Listener::~Listener() = default;

Listener::Door& Listener::bind(const HostPort& address) { return impl_->bind(address); }
void Listener::start() { impl_->start(); }
void Listener::wind_down() { impl_->wind_down(); }
void Listener::wait_until_empty(Instant deadline) { impl_->wait_until_empty(deadline); }

}  // namespace ratewell
