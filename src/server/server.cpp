#include "server/server.hpp"

#include <deque>
#include <vector>

#include "base/ip_address.hpp"
#include "limiter/backend.hpp"
#include "limiter/engine.hpp"
#include "server/http/api.hpp"
#include "server/http/http_protocol.hpp"

namespace ratewell {
namespace {

constexpr std::chrono::seconds shutdown_grace(5);

std::vector<EventLoop*> pointers_to(std::deque<EventLoop>& loops) {
  std::vector<EventLoop*> pointers;
  pointers.reserve(loops.size());
  for (EventLoop& loop : loops) pointers.push_back(&loop);
  return pointers;
}

bool is_loopback(const HostPort& address) {
  const auto ip = IpAddress::parse(address.host);
  return ip && ip->is_loopback();
}

/// Stops the loops before the members declared ahead of it go, even if a constructor throws.
struct LoopStopper {
  std::deque<EventLoop>& loops;
  ~LoopStopper() {
    for (EventLoop& loop : loops) loop.stop();
  }
};

}  // namespace

class Server::Impl {
 public:
  Impl(const Rules& rules, const Options& store_options, const ServerOptions& options)
      : backend_(store_options),
        skip_log_(backend_.log()),
        loops_(options.threads),
        http_(options.http, pointers_to(loops_), options.timeouts),
        guard_(options.admin_token, is_loopback(http_.address())) {
    for (EventLoop& loop : loops_) {
      const Engine& engine = engines_.emplace_back(rules, backend_, backend_.store_on(loop));
      apis_.emplace_back(engine, backend_, guard_, skip_log_);
    }
    http_.start([this](std::size_t loop, Wire& wire) {
      return std::make_shared<http::HttpProtocol>(wire, apis_[loop]);
    });
  }

  ~Impl() {
    http_.wind_down();
    http_.wait_until_empty(std::chrono::steady_clock::now() + shutdown_grace);
  }

  [[nodiscard]] const HostPort& http_address() const { return http_.address(); }

 private:
  Backend backend_;
  SkipLog skip_log_;
  std::deque<EventLoop> loops_;
  // One of each for every loop, so that a request never leaves its thread.
  std::deque<Engine> engines_;
  std::deque<http::Api> apis_;
  Listener http_;
  http::AdminGuard guard_;
  LoopStopper stopper_{loops_};
};

Server::Server(const Rules& rules, const Options& store_options, const ServerOptions& options)
    : impl_(std::make_unique<Impl>(rules, store_options, options)) {}

Server::~Server() = default;

const HostPort& Server::http_address() const { return impl_->http_address(); }

}  // namespace ratewell
