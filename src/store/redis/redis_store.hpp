#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/redis/connection/node.hpp"
#include "store/redis/context.hpp"
#include "store/redis/heartbeat.hpp"
#include "store/redis/ledger_writer.hpp"
#include "store/redis/messenger.hpp"
#include "store/redis/overrides/redis_overrides.hpp"
#include "store/redis/routing/topology.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// State in Redis: routes each job to the server that has its keys, and follows redirects.
/// It touches no socket and reads no clock of its own. Use it only on its scheduler's thread.
class RedisStore final : public Store, private Node::Owner {
 public:
  /// Without a fallback, jobs fail when Redis does. `seed` is for the jitter of probes.
  RedisStore(Scheduler& scheduler, std::shared_ptr<Dialer> dialer, const Settings& settings,
             Health& health, outage::Fallback* fallback, unsigned seed);

  void open(const std::function<void(MaybeFailed)>& done) override;
  void close(const std::function<void()>& done) override;
  void submit(Job& job) override { route({&job}); }

  Messenger& messenger() { return messenger_; }
  /// Keeps the table up to date from now on. One store of a process does.
  OverrideStore& follow_overrides(OverrideTable& table, Task on_loaded) {
    overrides_.emplace(messenger_, table).follow(std::move(on_loaded));
    return *overrides_;
  }

 private:
  /// Jobs that are routed again after a pause.
  struct Paused {
    std::unique_ptr<Timer> timer;
    std::vector<RoutedJob> jobs{};
  };

  void route(RoutedJob routed);
  bool undo_locally(const RoutedJob& routed);
  bool split_if_need_be(RoutedJob& routed);
  void retry(RoutedJob routed, const HostPort* ask_at);
  void pause(Paused& paused, const RoutedJob& routed, Micros delay);
  void take_key_by_key(RoutedJob routed);
  void tick();

  void on_node_changed(const Fault* fault) override { topology_.on_node_changed(fault); }
  void on_node_ready() override;
  void on_redirected(Node& node, const Reply& error, std::vector<RoutedJob> jobs) override;
  void route_again(Job& job) override { route({&job}); }
  outage::Doubts on_unanswered(Job& job, const Failed& failure, bool may_have_run) override;
  std::string probe_tag(const Node& node) override;

  std::shared_ptr<Dialer> dialer_;
  Context context_;
  Topology topology_;
  LedgerWriter ledger_writer_;
  Heartbeat heartbeat_;
  Messenger messenger_{context_, topology_};
  std::optional<RedisOverrides> overrides_;
  /// Until the nodes agree on a slot.
  Paused redirected_;
  /// Until another loop's write-back of their ledger has arrived.
  Paused behind_ledger_;
  std::unique_ptr<Timer> ticker_;
};

}  // namespace ratewell::redis
