#include "store/redis/connection/node.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "base/assert.hpp"
#include "store/redis/connection/handshake.hpp"
#include "store/redis/script/keys.hpp"

namespace ratewell::redis {
namespace {

// Two, so that Redis works on one batch while we read the last reply and gather the next.
constexpr std::size_t max_calls_in_flight = 2;
constexpr std::size_t enough_for_a_call = 64;
constexpr std::size_t max_waiting = 32'768;
constexpr std::chrono::seconds health_check_interval(5);

Failed overloaded() {
  return {Cause::overloaded, "Redis answers, but cannot keep up with the calls; try again"};
}

/// Jobs share a call if they agree on this.
auto call_key(const RoutedJob& routed) {
  return std::tuple(routed.slot, routed.asking,
                    routed.alone ? key_of("", routed.job->charge(0)) : "");
}

}  // namespace

Node::Node(Context& context, Owner& owner, HostPort address)
    : context_(context),
      owner_(owner),
      address_(std::move(address)),
      name_("Redis at " + address_.text()),
      timer_(context.scheduler.make_timer()),
      queue_ticker_(context.scheduler.make_timer()),
      window_(context.settings.timeout) {}

void Node::connect() {
  const Settings& settings = context_.settings;
  const auto fail = [this](const Fault& fault) { on_fault(fault); };
  const auto credentials = current_credentials(settings);
  if (!credentials) {
    session_.reset();
    return timer_->set({}, [fail, why = credentials.failure().message] { fail({why, true}); });
  }
  session_ = std::make_unique<Session>(context_.scheduler, context_.dialer, address_,
                                       outage_ ? context_.probe_timeout() : settings.timeout,
                                       [this](const Fault& fault) { on_lost(fault); });
  log_in(*session_, *credentials, fail);
  prove_usable(*session_, settings, owner_.probe_tag(*this), fail, [this] {
    // Connecting may take longer, but a server whose answers do would fail again at once.
    session_->set_timeout(context_.settings.timeout);
    health_check();
  });
}

void Node::retire() {
  context_.health.report_up(this, name_, "is no longer needed");
  context_.health.set_warning(name_, std::nullopt);
}

/// Finds a dead connection before a request does, and watches the eviction policy.
void Node::health_check() {
  session_->send(command({"INFO", "memory"}),
                 [this, sent_at = context_.scheduler.now()](const Reply& info) {
                   auto warning = evicting_policy(info);
                   if (warning) {
                     warning = fmt::format(
                         "{} may evict our keys, which hands out fresh quota; change its "
                         "maxmemory-policy from {} to noeviction",
                         name_, *warning);
                   }
                   context_.health.set_warning(name_, warning);
                   timer_->set(health_check_interval, [this] {
                     if (ready_) health_check();
                   });
                   if (ready_) return;
                   window_.restart(std::chrono::ceil<Micros>(context_.scheduler.now() - sent_at));
                   on_usable();
                 });
}

void Node::on_usable() {
  ready_ = true;
  outage_.reset();
  context_.health.report_up(this, name_);
  owner_.on_node_changed(nullptr);
  flush();
}

void Node::on_lost(const Fault& fault) {
  context_.denials.forget();
  // Redis and proxies close idle connections. That is no failure unless we cannot return.
  const bool was_idle = std::exchange(ready_, false) && calls_.empty() && !fault.is_silence;
  was_idle ? connect() : on_fault(fault);
}

void Node::on_fault(const Fault& fault) {
  const Failed failure{Cause::store_unavailable,
                       fmt::format("{} is unusable: {}", name_, fault.message)};
  const Fault named{failure.message, fault.is_misconfiguration};
  session_.reset();
  ready_ = false;
  context_.health.report_down(this, name_, named);
  const bool was_down = std::exchange(outage_, failure).has_value();
  // Often it was only the connection, so the first probe comes sooner.
  timer_->set(context_.probe_interval() / (was_down ? 1 : 10), [this] { connect(); });
  if (was_down) return;
  context_.denials.forget();
  owner_.on_node_changed(&named);

  // A call in flight may have run, so it is never sent again. Nor is one that waited sent late.
  charges_in_flight_ = 0;
  states_in_flight_.clear();
  for (const PendingCall& call : std::exchange(calls_, {})) {
    for (const RoutedJob& routed : call.jobs) owner_.on_unanswered(*routed.job, failure);
  }
  for (const RoutedJob& routed : std::exchange(waiting_, {}))
    owner_.on_unanswered(*routed.job, failure);
}

void Node::submit(RoutedJob routed) {
  if (outage_) return owner_.on_unanswered(*routed.job, *outage_);
  if (waiting_.size() >= max_waiting) return routed.job->fail(overloaded());
  routed.queued_at = queue_ticks_;
  waiting_.push_back(routed);
  if (!is_gathering_) gather();
}

/// Flushes once a turn of the loop brings nothing new. Most of what a call costs Redis is fixed, so
/// a busy loop makes few large calls, while a lone request still goes at once.
void Node::gather() {
  is_gathering_ = true;
  context_.scheduler.post([node = weak_from_this(), gathered = waiting_.size()] {
    const auto self = node.lock();
    if (!self) return;
    self->is_gathering_ = false;
    const std::size_t waiting = self->waiting_.size();
    if (waiting > gathered && waiting < enough_for_a_call) return self->gather();
    self->flush();
  });
}

void Node::flush() {
  const std::size_t batch_limit = window_.batch_limit(context_.scheduler.now());
  while (ready_ && !waiting_.empty() && has_room(batch_limit)) {
    std::vector<RoutedJob> jobs = take_waiting(batch_limit);
    if (jobs.empty()) break;
    std::erase_if(
        jobs, [this](const RoutedJob& routed) { return context_.drop_if_expired(*routed.job); });
    if (!context_.by_slot && !jobs.empty()) {
      launch(std::move(jobs));
      continue;
    }
    std::ranges::stable_sort(jobs, {}, call_key);
    for (auto first = jobs.begin(); first != jobs.end();) {
      const auto end = std::ranges::upper_bound(first, jobs.end(), call_key(*first), {}, call_key);
      launch({std::exchange(first, end), end});
    }
  }
  if (!watching_queue_) watch_queue();
}

bool Node::has_room(std::size_t batch_limit) const {
  // Calls by slot are small, so it takes many of them to keep Redis as busy.
  return context_.by_slot ? charges_in_flight_ <= batch_limit : calls_.size() < max_calls_in_flight;
}

bool Node::must_wait(const Job& job) {
  constexpr std::size_t most_hot_states = 256;
  if (states_in_flight_.empty()) return false;
  return std::ranges::any_of(job.charges, [this](const Charge& charge) {
    const StateId id = StateId::of(charge);
    if (!states_in_flight_.contains(id)) return false;
    if (hot_states_.size() >= most_hot_states) hot_states_.clear();
    hot_states_.insert(id);
    return true;
  });
}

std::vector<RoutedJob> Node::take_waiting(std::size_t most_charges) {
  std::vector<RoutedJob> jobs;
  for (std::size_t charges = 0; !waiting_.empty(); waiting_.pop_front()) {
    charges += waiting_.front().job->charges.size();
    if ((charges > most_charges && !jobs.empty()) || must_wait(*waiting_.front().job)) break;
    jobs.push_back(waiting_.front());
  }
  return jobs;
}

void Node::launch(std::vector<RoutedJob> jobs) {
  std::vector<Job*> batched(jobs.size());
  std::ranges::transform(jobs, batched.begin(), &RoutedJob::job);
  std::size_t charges = 0;
  for (const Job* job : batched) charges += job->charges.size();
  charges_in_flight_ += charges;
  calls_.push_back({std::move(jobs), Batch(std::move(batched), context_.settings),
                    context_.scheduler.now(), charges, charges_in_flight_});
  const Batch& batch = calls_.back().batch;
  const Batch::Script script = calls_.back().script = script_for(batch);
  if (script == Batch::Script::by_digest)
    states_in_flight_.insert(batch.states().begin(), batch.states().end());
  send(std::prev(calls_.end()), script);
}

/// EVAL with the script's text is never sent again, so the next call need not wait for it. That is
/// worth its bytes only for a hot key on a distant Redis.
Batch::Script Node::script_for(const Batch& batch) const {
  const bool would_hold_up_others = last_round_trip_ > Micros(context_.settings.timeout) / 125 &&
                                    std::ranges::any_of(batch.states(), [this](const StateId& id) {
                                      return hot_states_.contains(id);
                                    });
  return would_hold_up_others ? Batch::Script::in_full : Batch::Script::by_digest;
}

void Node::send(PendingCallHandle call, Batch::Script script) {
  if (call->jobs.front().asking) session_->send(command({"ASKING"}), [](const Reply&) {});
  session_->send(call->batch.command(script),
                 [this, call, script](const Reply& reply) { on_reply(call, script, reply); });
}

void Node::on_reply(PendingCallHandle call, Batch::Script script, const Reply& reply) {
  if (reply.error_code() == "NOSCRIPT" && script == Batch::Script::by_digest) {
    return send(call, Batch::Script::in_full);
  }
  if (reply.is_error() && !reply.is_about_slots()) return on_fault(fault_from(reply));
  const Instant now = context_.scheduler.now();
  bool has_time = false;
  const auto learn = [&](const Job& job, std::span<const State* const> states, Time ran_at) {
    context_.denials.learn(job, states, {call->launched_at, now, ran_at});
    if (context_.fallback == nullptr) return;
    if (!std::exchange(has_time, true)) context_.fallback->note_time(ran_at);
    for (std::size_t i = 0; i < states.size(); ++i) {
      context_.fallback->remember(job.charges[i], *states[i], ran_at);
    }
  };
  if (!reply.is_error() && !call->batch.read_reply(reply, learn)) {
    return on_fault({"its reply makes no sense"});
  }
  std::vector<RoutedJob> jobs = std::move(call->jobs);
  window_.on_reply(call->launched_at, now, call->charges_in_flight);
  charges_in_flight_ -= call->charges;
  last_round_trip_ = std::chrono::floor<Micros>(now - call->launched_at);
  context_.health.call_durations.observe(last_round_trip_.count());
  context_.health.batch_sizes.observe(std::ssize(jobs));
  if (call->script == Batch::Script::by_digest) {
    for (const StateId& id : call->batch.states()) states_in_flight_.erase(id);
  }
  calls_.erase(call);
  RATEWELL_ASSERT(calls_.empty() == (charges_in_flight_ == 0));
  if (reply.is_error()) {
    owner_.on_redirected(*this, reply, std::move(jobs));
    return flush();
  }
  if (waiting_.size() >= enough_for_a_call) flush();
  for (const RoutedJob& routed : jobs) routed.job->finish();
  if (!waiting_.empty() && !is_gathering_) gather();
}

/// Refuses what has waited longer than Redis may stay silent. By then a silent Redis has failed, so
/// this one is only busy, and that must not pass for an outage: local answers would add capacity.
void Node::watch_queue() {
  while (!waiting_.empty() && queue_ticks_ - waiting_.front().queued_at > ticks_per_timeout + 2) {
    Job* job = waiting_.front().job;
    waiting_.pop_front();
    job->fail(overloaded());
  }
  watching_queue_ = !waiting_.empty();
  if (!watching_queue_) return;
  queue_ticker_->set(Micros(context_.settings.timeout) / ticks_per_timeout, [this] {
    ++queue_ticks_;
    watch_queue();
  });
}

}  // namespace ratewell::redis
