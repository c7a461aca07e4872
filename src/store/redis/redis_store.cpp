#include "store/redis/redis_store.hpp"

#include <algorithm>
#include <utility>

#include "store/redis/routing/split_job.hpp"

namespace ratewell::redis {
namespace {

// A migration takes this many hops at once. After them the nodes disagree, so we pause a tick
// before each of the rest.
constexpr int prompt_hops = 4;
constexpr int max_hops = prompt_hops + ticks_per_timeout;

// A refusal, not an outage: Redis is there, and a local answer would add capacity.
Failed unsettled() {
  return {Cause::overloaded, "the Redis Cluster is moving this subject's slot; try again"};
}

}  // namespace

RedisStore::RedisStore(Scheduler& scheduler, std::shared_ptr<Dialer> dialer,
                       const Settings& settings, Health& health, Fallback* fallback, unsigned seed)
    : dialer_(std::move(dialer)),
      context_{scheduler, *dialer_, settings, health, fallback, std::minstd_rand(seed)},
      topology_(context_, *this),
      release_(scheduler.make_timer()) {}

void RedisStore::route(RoutedJob routed) {
  Job& job = *routed.job;
  if (!job.receipts.empty() && job.receipts[0].is_local) return on_unanswered(job, {});
  if (routed.hops == 0 && context_.denials.answer(job, context_.scheduler)) return job.finish();
  if (context_.by_slot) {
    const Charge& first = job.charges.front();
    routed.slot = slot_of(first);
    if (std::ranges::any_of(job.charges, [&](const Charge& charge) {
          return charge.subject != first.subject && slot_of(charge) != routed.slot;
        })) {
      return run_in_parts(job, Split::by_slot, context_.scheduler,
                          [this](Job& part) { route({&part}); });
    }
  }
  Node* node = topology_.node_for(routed.slot);
  if (node == nullptr) return on_unanswered(job, topology_.why_unserved());
  node->submit(routed);
}

void RedisStore::on_redirected(Node& node, const Reply& error, std::vector<RoutedJob> jobs) {
  const std::string_view code = error.error_code();
  const bool redirects = code == "MOVED" || code == "ASK";
  const auto target = redirects ? parse_redirect(error, node.address()) : std::nullopt;
  context_.by_slot = true;
  // A call that is redirected has all its keys in one slot.
  const Slot slot = slot_of(jobs.front().job->charges.front());
  if (target && code == "MOVED") topology_.on_moved(slot, *target);
  if (code == "CLUSTERDOWN") topology_.refresh_soon();

  for (RoutedJob& routed : jobs) {
    routed.slot = slot;
    if (code == "CLUSTERDOWN") {
      on_unanswered(*routed.job, {Cause::store_unavailable, "no Redis node serves this slot"});
    } else if (code == "TRYAGAIN" && !routed.alone) {
      take_key_by_key(routed);
    } else if (target || code == "TRYAGAIN" || code == "CROSSSLOT") {
      retry(routed, target && code == "ASK" ? &*target : nullptr);
    } else {
      routed.job->fail(unsettled());
    }
  }
}

/// While a slot migrates, Redis runs a call only if its keys are all on one side.
void RedisStore::take_key_by_key(RoutedJob routed) {
  const auto send_alone = [this](Job& job) { route({.job = &job, .alone = true}); };
  if (routed.job->charges.size() == 1) return send_alone(*routed.job);
  run_in_parts(*routed.job, Split::by_key, context_.scheduler, send_alone);
}

void RedisStore::retry(RoutedJob routed, const HostPort* ask_at) {
  if (++routed.hops > max_hops) return routed.job->fail(unsettled());
  routed.asking = ask_at != nullptr;
  // An ASK holds only for the moment, so it is followed at once.
  if (ask_at != nullptr) return topology_.node_at(*ask_at).submit(routed);
  if (routed.hops <= prompt_hops) return route(routed);

  held_back_.push_back(routed);
  if (held_back_.size() > 1) return;
  release_->set(Micros(context_.settings.timeout) / ticks_per_timeout, [this] {
    for (const RoutedJob& held : std::exchange(held_back_, {})) route(held);
  });
}

void RedisStore::on_node_changed(const Fault* fault) { topology_.on_node_changed(fault); }

void RedisStore::on_unanswered(Job& job, const Failed& failure) {
  if (context_.drop_if_expired(job)) return;
  const bool undoes_in_redis = job.operation == Operation::undo && !job.receipts[0].is_local;
  job.degraded = job.degraded || undoes_in_redis;
  if (context_.fallback == nullptr || undoes_in_redis) return job.fail(failure);
  context_.fallback->decide(job);
  job.finish();
}

std::string RedisStore::probe_tag(const Node& node) {
  // A node with no slot of its own gets any tag: a redirect also shows that it is alive.
  int number = 0;
  if (topology_.has_slots(node)) {
    while (topology_.node_for(slot_of(std::to_string(number))) != &node) ++number;
  }
  return std::to_string(number);
}

}  // namespace ratewell::redis
