#include "server/server.hpp"

#include <deque>
#include <vector>

#include <fmt/format.h>

#include "base/ip_address.hpp"
#include "limiter/store_factory.hpp"
#include "limiter/threaded_store.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "server/grpc/grpc_protocol.hpp"
#include "server/http/http_protocol.hpp"
#include "server/net/listener.hpp"
#include "server/net/tls_protocol.hpp"
#include "server/resp/resp_protocol.hpp"

namespace ratewell {
namespace {

constexpr std::chrono::seconds shutdown_grace(5);
constexpr std::chrono::seconds time_to_save(10);

std::vector<EventLoop*> pointers_to(std::deque<EventLoop>& loops) {
  std::vector<EventLoop*> pointers;
  pointers.reserve(loops.size());
  for (EventLoop& loop : loops) pointers.push_back(&loop);
  return pointers;
}

bool is_loopback(const HostPort& address) {
  const auto ip = IpAddress::parse(address.host);
  return address.is_unix_socket() || (ip && ip->is_loopback());
}

std::shared_ptr<Protocol> make_protocol(Service service, const ConnectionContext& context,
                                        Transport& transport) {
  if (service == Service::http) return std::make_shared<http::HttpProtocol>(transport, context);
  if (service == Service::resp) return std::make_shared<resp::RespProtocol>(transport, context);
  return std::make_shared<grpc::GrpcProtocol>(transport, context);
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
  Impl(const RuleSources& sources, const Options& store_options, ServerOptions options)
      : options_(std::move(options)),
        stores_(store_options),
        rules_(sources, stores_.log()),
        tls_(options_.tls.certificate.empty()
                 ? nullptr
                 : std::make_unique<TlsContext>(options_.tls, TlsContext::Side::server,
                                                stores_.log())),
        monitor_(stores_, rules_, tls_.get(), options_.threads),
        loops_(options_.threads),
        listener_(pointers_to(loops_), options_.clients, monitor_) {
    if (!options_.decision_log.empty())
      monitor_.decision_log =
          std::make_unique<DecisionLog>(options_.decision_log, monitor_.notices);
    monitor_.audit = options_.audit;
    for (Endpoint& endpoint : options_.endpoints) open(endpoint);
    const std::filesystem::path& state_folder = store_options.state_dir;
    set_limits(*rules_.status().rules);
    // After binding, so that connections queue up while a predecessor finishes stopping.
    stores_.keep_state_in(state_folder, options_.max_delay + shutdown_grace + time_to_save);
    if (!state_folder.empty()) {
      stores_.log()(LogLevel::info, fmt::format("state is kept in {}; subjects loaded: {}",
                                                state_folder.string(), stores_.status().states));
    }
    const auto on_loops = stores_.stores_on(pointers_to(loops_));
    first_store_ = on_loops.front();
    override_store_ = &stores_.open_overrides();
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      workers_.emplace_back(loops_[i], rules_.status().rules, stores_, on_loops[i],
                            monitor_.counts_of(i),
                            options_.has_dashboard ? &monitor_.subjects_on(i) : nullptr,
                            monitor_.decision_log.get(), monitor_.notices);
    }
    warn_of_idle_overrides(*rules_.status().rules->native.parsed());
    fleet_ =
        std::make_unique<FleetView>(loops_.front(), monitor_, options_.endpoints.front().address);
    listener_.start();
    rules_.follow([this](const auto& rules) {
      set_limits(*rules);
      warn_of_idle_overrides(*rules->native.parsed());
      for (Worker& worker : workers_) worker.set_rules(rules);
    });
  }

  ~Impl() {
    monitor_.stop_notice.give();
    rules_.stop_following();
    listener_.drain();
    listener_.wait_until_empty(std::chrono::steady_clock::now() + options_.max_delay +
                               shutdown_grace);
    fleet_->say_goodbye();
    close_on(loops_.front(), *first_store_);
  }

  std::chrono::milliseconds announce_stop() {
    monitor_.stop_notice.give();
    listener_.announce_stop();
    return monitor_.stop_notice.delay(options_.stop_delay, std::chrono::steady_clock::now());
  }

  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return options_.endpoints; }
  LiveRules& rules() { return rules_; }
  [[nodiscard]] bool has_clients() const { return monitor_.connections > 0; }
  [[nodiscard]] bool has_lost_a_socket_file() const { return listener_.has_lost_a_socket_file(); }

 private:
  void set_limits(const RuleBook& rules) {
    stores_.set_limits(*rules.native.parsed(), rules.limit_names());
  }

  void warn_of_idle_overrides(const RuleSet& rules) {
    const auto is_idle = [&](const SharedOverride& record) {
      return misfit_of(*record, rules).has_value();
    };
    if (std::ranges::any_of(stores_.overrides().list(), is_idle))
      monitor_.notices.warn(
          "some overrides have no effect under these rules; 'ratewell overrides' marks them");
  }

  void open(Endpoint& endpoint) {
    Listener::Binding& binding = listener_.bind(endpoint.address, options_.socket_mode);
    endpoint.address = binding.address;
    const AdminAccess& access =
        access_.emplace_back(options_.admin_token, is_loopback(binding.address));
    binding.make_protocol = [this, &endpoint, &access](
                                std::size_t loop,
                                Transport& transport) -> std::shared_ptr<Protocol> {
      const auto make_plain = [&](Transport& plain) {
        return make_protocol(
            endpoint.service,
            {workers_[loop], monitor_, access, options_, *override_store_, *fleet_}, plain);
      };
      if (!endpoint.uses_tls || !tls_) return make_plain(transport);
      return std::make_shared<TlsProtocol>(
          transport, *tls_, endpoint.service == Service::grpc ? "h2" : "http/1.1", make_plain);
    };
  }

  ServerOptions options_;
  StoreFactory stores_;
  LiveRules rules_;
  std::unique_ptr<TlsContext> tls_;
  Monitor monitor_;
  std::deque<AdminAccess> access_;
  std::deque<EventLoop> loops_;
  std::shared_ptr<Store> first_store_;
  OverrideStore* override_store_ = nullptr;
  // One for each loop, so that a request never leaves its thread.
  std::deque<Worker> workers_;
  std::unique_ptr<FleetView> fleet_;
  Listener listener_;
  LoopStopper stopper_{loops_};
};

Server::Server(const RuleSources& rules, const Options& store_options, const ServerOptions& options)
    : impl_(std::make_unique<Impl>(rules, store_options, options)) {}

Server::~Server() = default;

const std::vector<Endpoint>& Server::endpoints() const { return impl_->endpoints(); }

std::chrono::milliseconds Server::announce_stop() { return impl_->announce_stop(); }

LiveRules& Server::rules() { return impl_->rules(); }

bool Server::has_clients() const { return impl_->has_clients(); }

bool Server::has_lost_a_socket_file() const { return impl_->has_lost_a_socket_file(); }

}  // namespace ratewell
