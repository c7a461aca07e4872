#include "store/redis/redis_store.hpp"

#include <algorithm>
#include <utility>

#include "model/reservation_charges.hpp"
#include "store/redis/routing/split_job.hpp"

namespace ratewell::redis {
namespace {

// A migration takes this many hops at once. After them the nodes disagree, so we pause a tick
// before each of the rest.
constexpr int prompt_hops = 4;
constexpr int max_hops = prompt_hops + ticks_per_timeout;

constexpr Micros tick_interval = std::chrono::milliseconds(200);
constexpr Micros ledger_poll_interval = std::chrono::milliseconds(1);

// A refusal, not an outage: Redis is there, and a local answer would add capacity.
Failed unsettled() {
  return {Cause::overloaded, "the Redis Cluster is moving this subject's slot; try again"};
}

}  // namespace

RedisStore::RedisStore(Scheduler& scheduler, std::shared_ptr<Dialer> dialer,
                       const Settings& settings, Health& health, outage::Fallback* fallback,
                       unsigned seed)
    : dialer_(std::move(dialer)),
      context_{scheduler, *dialer_, settings, health, fallback, std::minstd_rand(seed)},
      topology_(context_, *this),
      ledger_writer_(context_, topology_, [this](Job& job) { route({&job}); }),
      heartbeat_(context_, topology_),
      redirected_{scheduler.make_timer()},
      behind_ledger_{scheduler.make_timer()},
      ticker_(scheduler.make_timer()) {}

void RedisStore::open(const std::function<void(MaybeFailed)>& done) {
  topology_.open(done);
  if (context_.fallback != nullptr) tick();
}

void RedisStore::close(const std::function<void()>& done) {
  if (context_.fallback == nullptr) return done();
  ledger_writer_.drain();
  if (ledger_writer_.is_idle()) return heartbeat_.leave(done);
  ticker_->set(ledger_poll_interval, [this, done] { close(done); });
}

void RedisStore::tick() {
  on_node_ready();
  ticker_->set(tick_interval, [this] { tick(); });
}

void RedisStore::on_node_ready() {
  if (context_.fallback == nullptr) return;
  heartbeat_.beat_if_due();
  ledger_writer_.drain();
}

void RedisStore::route(RoutedJob routed) {
  Job& job = *routed.job;
  if (job.operation == Operation::undo && job.receipts[0].is_local && undo_locally(routed)) return;
  if (routed.hops == 0 && context_.denials.answer(job, context_.scheduler)) return job.finish();
  if (split_if_need_be(routed)) return;
  Node* node = topology_.node_for(routed.slot);
  if (node == nullptr) {
    on_unanswered(job, topology_.why_unserved(), /*may_have_run=*/false);
    return;
  }
  // A settlement that is written back corrects a use, which must be there first.
  const bool follows_ledger =
      job.operation == Operation::write_back ? job.is_amendment() : !node->is_down();
  if (context_.fallback != nullptr && follows_ledger && !ledger_writer_.send_ahead(job))
    return pause(behind_ledger_, routed, ledger_poll_interval);
  node->submit(routed);
}

/// False if the charge has reached Redis meanwhile, and must be undone there.
bool RedisStore::undo_locally(const RoutedJob& routed) {
  using Undone = outage::Fallback::Undone;
  const Undone outcome = context_.fallback->undo(*routed.job);
  if (outcome == Undone::is_in_redis) return routed.job->receipts[0].is_local = false;
  outcome == Undone::done ? routed.job->finish()
                          : pause(behind_ledger_, routed, ledger_poll_interval);
  return true;
}

bool RedisStore::split_if_need_be(RoutedJob& routed) {
  if (context_.grouping == Grouping::any) return false;
  Job& job = *routed.job;
  const bool by_slot = context_.grouping == Grouping::by_slot;
  if (by_slot) routed.slot = slot_of(job.charge(0));
  const bool is_spread = std::ranges::any_of(job.charges, [&](const Charge& charge) {
    return charge.subject != job.charge(0).subject && (!by_slot || slot_of(charge) != routed.slot);
  });
  if (!is_spread) return false;
  run_in_parts(
      job, by_slot ? Split::by_slot : Split::by_tag, context_.scheduler,
      [this](Job& part) { return context_.denials.answer(part, context_.scheduler); },
      [this](Job& part) { route({&part}); });
  return true;
}

void RedisStore::on_redirected(Node& node, const Reply& error, std::vector<RoutedJob> jobs) {
  const std::string_view code = error.error_code();
  const bool redirects = code == "MOVED" || code == "ASK";
  const auto target = redirects ? parse_redirect(error, node.address()) : std::nullopt;
  context_.grouping = Grouping::by_slot;
  // A call that is redirected has all its keys in one slot.
  const Slot slot = slot_of(jobs.front().job->charges.front());
  if (target && code == "MOVED") topology_.on_moved(slot, *target);
  if (code == "CLUSTERDOWN") topology_.refresh_soon();

  for (RoutedJob& routed : jobs) {
    routed.slot = slot;
    if (code == "CLUSTERDOWN") {
      on_unanswered(*routed.job, {Cause::store_unavailable, "no Redis node serves this slot"},
                    /*may_have_run=*/false);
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
  const Job& whole = *routed.job;
  // A reservation's keys change together, so it waits for the migration to end.
  const bool is_one_reservation = whole.charges.back().get().hold != nullptr &&
                                  whole.operation != Operation::reset &&
                                  first_of_reservation(whole, whole.size() - 1) == 0;
  if (whole.size() == 1 || is_one_reservation) return send_alone(*routed.job);
  run_in_parts(
      *routed.job, Split::by_key, context_.scheduler, [](Job& /*part*/) { return false; },
      send_alone);
}

void RedisStore::retry(RoutedJob routed, const HostPort* ask_at) {
  if (++routed.hops > max_hops) return routed.job->fail(unsettled());
  routed.asking = ask_at != nullptr;
  // An ASK holds only for the moment, so it is followed at once.
  if (ask_at != nullptr) return topology_.node_at(*ask_at).submit(routed);
  if (routed.hops <= prompt_hops) return route(routed);
  pause(redirected_, routed, Micros(context_.settings.timeout) / ticks_per_timeout);
}

void RedisStore::pause(Paused& paused, const RoutedJob& routed, Micros delay) {
  paused.jobs.push_back(routed);
  if (paused.jobs.size() > 1) return;
  paused.timer->set(delay, [this, &paused] {
    for (const RoutedJob& held : std::exchange(paused.jobs, {})) route(held);
  });
}

outage::Doubts RedisStore::on_unanswered(Job& job, const Failed& failure, bool may_have_run) {
  if (context_.drop_if_expired(job)) return {};
  if (context_.fallback == nullptr || job.operation == Operation::undo) {
    job.degraded = job.degraded || job.operation == Operation::undo;
    job.fail(failure);
    return {};
  }
  outage::Doubts doubts;
  if (job.operation == Operation::write_back && job.is_amendment()) {
    context_.fallback->reservations.on_unsent(job, may_have_run);
    job.degraded = true;
  } else if (job.operation == Operation::write_back) {
    using Outcome = outage::Replicas::Outcome;
    const outage::LedgerRef use{StateId::of(job.charge(0)), job.receipts[0].ledger_id};
    context_.fallback->replicas.settle(use, outage::Ledger::Fate::sending,
                                       may_have_run ? Outcome::may_have_run : Outcome::not_run);
    if (may_have_run) doubts.push_back(use);
  } else {
    doubts = context_.fallback->decide(job, may_have_run);
  }
  job.finish();
  return doubts;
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
