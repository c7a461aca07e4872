#include "store/redis/connection/node.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/assert.hpp"
#include "store/redis/connection/handshake.hpp"
#include "store/redis/script/keys.hpp"

namespace ratewell::redis {
namespace {

// Two, so that Redis works on one batch while we read the last reply and gather the next.
constexpr std::size_t max_calls_in_flight = 2;
constexpr std::size_t enough_for_a_call = 64;
constexpr std::size_t max_waiting = 32'768;

Failed overloaded() {
  return {Cause::overloaded, "Redis answers, but cannot keep up with the calls; try again"};
}

/// Jobs share a call if they agree on this.
auto call_key(const RoutedJob& routed) {
  return std::tuple(routed.slot, routed.asking,
                    routed.alone ? key_of("", routed.job->charge(0)) : "");
}

const Digest& subject_of(const RoutedJob& routed) { return routed.job->charge(0).subject; }

/// Hands `use` each run of jobs that have the same key, in their order.
template <class Key, class Use>
void for_each_group(std::vector<RoutedJob>& jobs, const Key& key, const Use& use) {
  std::ranges::stable_sort(jobs, {}, key);
  for (auto first = jobs.begin(); first != jobs.end();) {
    const auto end = std::ranges::upper_bound(first, jobs.end(), key(*first), {}, key);
    use(std::vector(std::exchange(first, end), end));
  }
}

}  // namespace

Node::Node(Context& context, Owner& owner, HostPort address)
    : context_(context),
      owner_(owner),
      connection_(context, *this, std::move(address)),
      overdue_(context),
      queue_ticker_(context.scheduler.make_timer()),
      window_(context.settings.timeout) {}

void Node::retire() {
  connection_.retire();
  overdue_.give_up();
}

void Node::on_ready(Micros round_trip, bool has_regrouped) {
  window_.restart(round_trip);
  patient_until_ = {};
  overdue_.give_up_soon();
  if (has_regrouped) {
    for (const RoutedJob& routed : std::exchange(waiting_, {})) owner_.route_again(*routed.job);
  }
  flush();
  owner_.on_node_ready();
}

void Node::on_failed(const Fault& fault, bool began, std::unique_ptr<Session> session) {
  const Failed failure{Cause::store_unavailable, fault.message};
  if (began) owner_.on_node_changed(&fault);
  charges_in_flight_ = 0;
  states_in_flight_.clear();

  // A call in flight may have run, so it is never sent again. Nor is one that waited sent late.
  OverdueCalls::Calls overdue;
  OverdueCalls::Calls answered;
  for (const PendingCall& call : std::exchange(calls_, {})) {
    auto& doubts = (call.is_answered ? answered : overdue)[call.tag];
    for (const RoutedJob& routed : call.jobs) {
      doubts.push_back(owner_.on_unanswered(*routed.job, failure, /*may_have_run=*/true));
    }
  }
  overdue_.watch(nullptr, std::move(answered));
  overdue_.watch(std::move(session), std::move(overdue));
  for (const RoutedJob& routed : std::exchange(waiting_, {})) {
    owner_.on_unanswered(*routed.job, failure, /*may_have_run=*/false);
  }
}

void Node::submit(RoutedJob routed) {
  // The ledger goes to a server that is recovering, and shows whether it can take the traffic.
  const bool is_welcome = routed.job->operation == Operation::write_back && session() != nullptr;
  if (const MaybeFailed& outage = connection_.outage(); outage && !is_welcome) {
    owner_.on_unanswered(*routed.job, *outage, /*may_have_run=*/false);
    return;
  }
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
  const std::size_t batch_limit = this->batch_limit();
  while (session() != nullptr && !waiting_.empty() && has_room(batch_limit)) {
    std::vector<RoutedJob> jobs = take_waiting(batch_limit);
    if (jobs.empty()) break;
    std::erase_if(
        jobs, [this](const RoutedJob& routed) { return context_.drop_if_expired(*routed.job); });
    allow_for_size(jobs);
    const auto launch_group = [this](std::vector<RoutedJob> group) { launch(std::move(group)); };
    if (context_.grouping == Grouping::by_slot) {
      for_each_group(jobs, call_key, launch_group);
    } else if (context_.grouping == Grouping::by_tag) {
      for_each_group(jobs, subject_of, launch_group);
    } else if (!jobs.empty()) {
      launch(std::move(jobs));
    }
  }
  if (!watching_queue_) watch_queue();
}

bool Node::has_room(std::size_t batch_limit) const {
  if (charges_in_flight_ > max_batch_charges) return false;
  // Calls for one slot or subject are small, so it takes many of them to keep Redis as busy.
  return context_.grouping == Grouping::any ? calls_.size() < max_calls_in_flight
                                            : charges_in_flight_ <= batch_limit;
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
  jobs.reserve(std::min(waiting_.size(), most_charges));
  for (std::size_t charges = 0; !waiting_.empty(); waiting_.pop_front()) {
    charges += waiting_.front().job->charges.size();
    if ((charges > most_charges && !jobs.empty()) || must_wait(*waiting_.front().job)) break;
    jobs.push_back(waiting_.front());
  }
  return jobs;
}

/// A job cannot be made smaller. If a fleet sends many large ones, a healthy Redis is silent for
/// longer than the time-out, and that must not pass for an outage.
void Node::allow_for_size(const std::vector<RoutedJob>& jobs) {
  constexpr std::size_t charges_per_timeout = 64;
  constexpr std::size_t most_timeouts = 8;
  std::size_t largest = 0;
  for (const RoutedJob& routed : jobs) largest = std::max(largest, routed.job->size());
  const auto timeouts =
      static_cast<int>(std::clamp<std::size_t>(largest / charges_per_timeout, 1, most_timeouts));
  if (timeouts == 1 && (patient_until_ == Instant{} || context_.scheduler.now() < patient_until_))
    return;
  session()->set_timeout(timeouts * context_.settings.timeout);
  patient_until_ = timeouts > 1 ? context_.scheduler.now() + std::chrono::seconds(5) : Instant{};
}

void Node::launch(std::vector<RoutedJob> jobs) {
  std::vector<Job*> batched(jobs.size());
  std::ranges::transform(jobs, batched.begin(), &RoutedJob::job);
  std::size_t charges = 0;
  for (const Job* job : batched) charges += job->charges.size();
  charges_in_flight_ += charges;
  calls_.push_back(
      {std::move(jobs),
       Batch(std::move(batched), context_.settings, context_.grouping == Grouping::by_tag),
       ++last_tag_, context_.scheduler.now(),
       context_.fallback != nullptr ? context_.fallback->replicas.last_id.load() : 0, charges,
       charges_in_flight_});
  Batch& batch = calls_.back().batch;
  batch.set_latest(latest_time_to_run());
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

/// By then the session has timed out, and the jobs are decided here.
Time Node::latest_time_to_run() const {
  if (!last_run_ || context_.settings.clock || patient_until_ != Instant{}) return {};
  const auto [sent_at, ran_at] = *last_run_;
  return ran_at + std::chrono::ceil<Micros>(context_.scheduler.now() - sent_at) +
         (Micros(context_.settings.timeout) * 5 / 4);
}

void Node::send(PendingCallHandle call, Batch::Script script) {
  if (call->jobs.front().asking) session()->send(command({"ASKING"}), [](const Reply&) {});
  session()->send(
      call->batch.command(script),
      [this, call, script](const Reply& reply) { on_reply(call, script, reply); }, call->tag);
}

void Node::on_reply(PendingCallHandle call, Batch::Script script, const Reply& reply) {
  if (reply.error_code() == "NOSCRIPT" && script == Batch::Script::by_digest) {
    return send(call, Batch::Script::in_full);
  }
  if (reply.error_code() == "LATE" && !std::exchange(call->was_late, true)) {
    // We are still waiting, so it was this process that paused, or Redis's clock that jumped.
    call->batch.set_latest({});
    return send(call, script);
  }
  if (reply.is_error() ? !reply.is_about_slots() : !read_reply(*call, reply)) {
    call->is_answered = true;
    return connection_.fail(reply.is_error() ? fault_from(reply)
                                             : Fault{"its reply makes no sense"});
  }
  const Instant now = context_.scheduler.now();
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

bool Node::read_reply(const PendingCall& call, const Reply& reply) {
  const Instant now = context_.scheduler.now();
  outage::Fallback* fallback = context_.fallback;
  if (fallback != nullptr) {
    for (const StateId& id : call.batch.states()) fallback->replicas.table.prefetch(id);
  }
  bool has_time = false;
  return call.batch.read_reply(reply, [&](Job& job, std::span<State* const> states, Time ran_at) {
    context_.denials.learn(job, states, {call.launched_at, now, ran_at});
    if (fallback == nullptr) return;
    if (!std::exchange(has_time, true)) {
      last_run_ = {call.launched_at, ran_at};
      fallback->replicas.clock.on_reply(ran_at, std::chrono::ceil<Micros>(now - call.launched_at));
    }
    fallback->learn(job, states, ran_at, call.ledger_id);
  });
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
