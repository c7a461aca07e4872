#include "server/server.hpp"

#include <deque>
#include <vector>

#include "base/ip_address.hpp"
#include "limiter/backend.hpp"
#include "server/http/api.hpp"
#include "server/http/http_protocol.hpp"
#include "server/listener.hpp"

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
  Impl(const RulesSource& source, const Options& store_options, ServerOptions options)
      : options_(std::move(options)),
        backend_(store_options),
        rules_(source, backend_.log()),
        monitor_(backend_, rules_, options_.threads),
        loops_(options_.threads),
        http_(options_.http, pointers_to(loops_), options_.clients, monitor_),
        guard_(options_.admin_token, is_loopback(http_.address())) {
    const auto stores = backend_.stores_on(pointers_to(loops_));
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      Worker& worker =
          workers_.emplace_back(loops_[i], Engine(rules_.status().rules, backend_, stores[i]),
                                monitor_.counts_of(i), monitor_.notices);
      apis_.emplace_back(worker, monitor_, guard_, options_);
    }
    http_.start([this](std::size_t loop, Wire& wire) {
      return std::make_shared<http::HttpProtocol>(wire, apis_[loop]);
    });
    rules_.follow([this](const Rules& rules) {
      for (Worker& worker : workers_) worker.set_rules(rules);
    });
  }

  ~Impl() {
    rules_.stop_following();
    http_.wind_down();
    http_.wait_until_empty(std::chrono::steady_clock::now() + options_.max_delay + shutdown_grace);
  }

  [[nodiscard]] const HostPort& http_address() const { return http_.address(); }
  LiveRules& rules() { return rules_; }

 private:
  ServerOptions options_;
  Backend backend_;
  LiveRules rules_;
  Monitor monitor_;
  std::deque<EventLoop> loops_;
  // One of each for every loop, so that a request never leaves its thread.
  std::deque<Worker> workers_;
  std::deque<http::Api> apis_;
  Listener http_;
  http::AdminGuard guard_;
  LoopStopper stopper_{loops_};
};

Server::Server(const RulesSource& rules, const Options& store_options, const ServerOptions& options)
    : impl_(std::make_unique<Impl>(rules, store_options, options)) {}

Server::~Server() = default;

const HostPort& Server::http_address() const { return impl_->http_address(); }

LiveRules& Server::rules() { return impl_->rules(); }

}  // namespace ratewell
