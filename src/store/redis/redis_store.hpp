#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "store/redis/connection/node.hpp"
#include "store/redis/context.hpp"
#include "store/redis/routing/topology.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// State in Redis: routes each job to the server that has its keys, and follows redirects.
/// It touches no socket and reads no clock of its own. Use it only on its scheduler's thread.
class RedisStore final : public Store, private Node::Owner {
 public:
  /// `seed` is for the jitter of probes.
  RedisStore(Scheduler& scheduler, std::shared_ptr<Dialer> dialer, const Settings& settings,
             Health& health, Fallback* fallback, unsigned seed);

  void open(const std::function<void(MaybeFailed)>& done) override { topology_.open(done); }
  void submit(Job& job) override { route({&job}); }

 private:
  void route(RoutedJob routed);
  void retry(RoutedJob routed, const HostPort* ask_at);
  void take_key_by_key(RoutedJob routed);

  void on_node_changed(const Fault* fault) override;
  void on_redirected(Node& node, const Reply& error, std::vector<RoutedJob> jobs) override;
  void on_unanswered(Job& job, const Failed& failure) override;
  std::string probe_tag(const Node& node) override;

  std::shared_ptr<Dialer> dialer_;
  Context context_;
  Topology topology_;
  /// Retries that wait for the nodes to agree on a slot.
  std::vector<RoutedJob> held_back_;
  std::unique_ptr<Timer> release_;
};

}  // namespace ratewell::redis
