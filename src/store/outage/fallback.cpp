#include "store/outage/fallback.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "model/reservation_charges.hpp"

namespace ratewell::outage {
namespace {

constexpr Micros wait_when_denying = std::chrono::seconds(1);

/// Every process that knew a window opens the next at its end, and not at its own first request.
/// Their counts then belong to the same window when they meet in Redis.
void follow_on(FixedWindow& window, const Replica& replica, const Quota& quota, Time now) {
  if (quota.alignment != Alignment::first_request || now < window.ends_at) return;
  const Time ended_at =
      std::max(expires_at(replica.known), expires_at(replica.local->share.admitted));
  if (ended_at <= now && now < ended_at + quota.period) window = {ended_at + quota.period, 0};
}

}  // namespace

/// One charge under the policy `local`.
struct Fallback::Place {
  std::size_t position;
  StateId id;
  Replicas::Table::Shard* shard;
  Replicas::Slot* slot = nullptr;
  State view{};
  double share = 1;
  Micros wait_for_share{};
};

Fallback::Fallback(const Options& options)
    : fleet(options.nodes), replicas(options), default_policy_(options.on_store_failure) {}

void Fallback::learn(Job& job, std::span<State* const> states, Time ran_at,
                     std::uint64_t id_at_sending) {
  if (job.is_amendment()) return learn_amendment(job, states, ran_at);
  bool holds = true;
  for (std::size_t i = 0; i < job.size(); ++i) {
    if (policy_of(job.charge(i)) != OnStoreFailure::local) continue;
    holds = replicas.learn(job, i, *states[i], ran_at, id_at_sending) && holds;
  }
  if (holds) return;
  job.accepted = false;
  job.degraded = true;
  cancel_reservations(job);
}

void Fallback::learn_amendment(Job& job, std::span<State* const> states, Time ran_at) {
  for (std::size_t i = 0; i < job.size() && policy_of(job.charge(0)) == OnStoreFailure::local;
       ++i) {
    Charge charge = job.charge(i);
    Correction done{Operation::peek, charge.demand};
    if (i == 0 && job.excess != 0)
      done = correction_of(job, *std::get<ReservationRecord>(*states.back()).at(ran_at));
    charge.demand = done.demand;
    InlineJob step;
    step.operation = done.operation;
    step.accepted = true;
    step.add(charge, done.receipt);
    step.readings[0] = job.readings[i];
    replicas.learn(step, 0, *states[i], ran_at, 0);
  }
  if (job.operation == Operation::write_back) reservations.on_arrived(job);
}

/// For a check that Redis has admitted, and that is denied after all.
void Fallback::cancel_reservations(Job& job) {
  for (std::size_t i = 0; i < job.size(); ++i) {
    if (job.charge(i).hold == nullptr) continue;
    job.readings[i] = {};
    Charge own = job.charge(first_of_reservation(job, i));
    own.demand.cost = 0;
    const ReservationCharges charges(own, *job.charge(i).hold);
    InlineJob cancellation;
    cancellation.operation = Operation::settle;
    charges.add_to(cancellation);
    reservations.amend(cancellation, /*may_have_run=*/true);
  }
}

Doubts Fallback::decide(Job& job, bool may_have_run) {
  RATEWELL_ASSERT(job.receipts.empty());
  if (!amends(job.operation)) return decide_charges(job, may_have_run);
  amend(job, may_have_run);
  return {};
}

/// Whatever the limit's policy, since the reservation may have been made through Redis.
void Fallback::amend(Job& job, bool may_have_run) {
  job.degraded = true;
  Charge own = job.charge(0);
  own.demand.cost = reservations.amend(job, may_have_run);
  if (job.failure) return;
  InlineJob rest;
  rest.operation = own.demand.cost > 0 ? Operation::charge : Operation::peek;
  rest.add(own);
  decide_charges(rest, /*may_have_run=*/false);
  job.readings[0] = rest.readings[0];
  job.readings[0].wait = Micros::zero();
  job.failure = rest.failure;
}

Doubts Fallback::decide_charges(Job& job, bool may_have_run) {
  job.degraded = job.accepted = true;
  absl::InlinedVector<Place, 2> places;
  absl::InlinedVector<Replicas::Table::Shard*, 4> shards;
  for (std::size_t i = 0; i < job.size(); ++i) {
    const Charge& charge = job.charge(i);
    if (policy_of(charge) == OnStoreFailure::local) {
      const StateId id = StateId::of(charge);
      shards.push_back(places.emplace_back(Place{i, id, &replicas.table.shard_of(id)}).shard);
    } else if (policy_of(charge) == OnStoreFailure::allow) {
      job.readings[i] = {.remaining = charge.demand.quota.capacity, .receipt = {.is_local = true}};
    } else {
      job.accepted = job.accepted && !decides(job.operation);
      job.readings[i] = {.wait = decides(job.operation) ? wait_when_denying : Micros::zero(),
                         .reset_after = wait_when_denying,
                         .receipt = {.is_local = true}};
    }
  }

  const auto locks = Replicas::Table::lock(std::move(shards));
  const Time now = replicas.clock.now();
  for (Place& place : places) {
    look_up(job, place, now);
    const Account account = job.account(place.position, place.view);
    job.accepted = job.accepted && fits(job.operation, {&account, 1}, now) &&
                   place.wait_for_share == Micros::zero();
  }
  if (job.accepted && takes(job.operation) && !reserve_room(job, places, now)) return {};

  return record_all(job, places, may_have_run, now);
}

/// Records a job that was admitted, and fills in the readings of any.
Doubts Fallback::record_all(Job& job, std::span<Place> places, bool may_have_run, Time now) {
  Doubts doubts;
  for (Place& place : places) {
    const Charge& charge = job.charge(place.position);
    const std::size_t next = place.position + 1;
    if (job.accepted && job.operation == Operation::check && next < job.size() &&
        job.charge(next).hold != nullptr) {
      const LedgerRef entry = reservations.open(job, next, may_have_run, now);
      if (may_have_run) doubts.push_back(entry);
    }
    // Making room and recording others may have moved it.
    place.slot = place.shard->find(place.id);
    const std::uint64_t id = job.accepted ? record(job, place, may_have_run, now) : 0;
    if (id != 0 && may_have_run) doubts.push_back({place.id, id});
    Reading& reading = job.readings[place.position] = reading_of(job, place, now);
    reading.receipt.is_local = true;
    reading.receipt.ledger_id = id;
    if (place.slot != nullptr) Replicas::note_standing(*place.slot, charge, reading.remaining);
  }
  for (const Place& place : places) {
    replicas.table.keep_within_bounds(*place.shard, place.id, job.charge(place.position), now);
  }
  return doubts;
}

void Fallback::look_up(const Job& job, Place& place, Time now) const {
  const Demand& demand = job.charge(place.position).demand;
  place.slot = place.shard->find(place.id);
  if (place.slot == nullptr) {
    place.view = unused_state(demand.quota.algorithm);
    if (is_shared_out(demand.quota)) place.share = 1 / static_cast<double>(fleet.size());
    return;
  }
  Replica& replica = place.slot->value;
  place.view = replica.view(now);
  place.share = replica.share_of(demand, fleet.size(), now);
  if (!replica.local) return;
  replica.local->share.fraction = place.share;
  if (decides(job.operation) && demand.cost > 0)
    place.wait_for_share = replica.local->share.wait(demand.quota, now);
}

bool Fallback::reserve_room(Job& job, std::span<Place> places, Time now) {
  for (const Place& place : places) {
    const Charge& charge = job.charge(place.position);
    if (place.slot != nullptr || !charge.demand.creates_state() ||
        replicas.table.reserve(*place.shard, charge, now))
      continue;
    job.accepted = false;
    job.failure = {
        Cause::store_full,
        "Redis is failing, and memory has no room for a new subject; raise --max-memory"};
    break;
  }
  for (const Place& place : places) place.shard->reserved = 0;
  return job.accepted;
}

/// Returns the id of a use that went into the ledger, or else 0.
std::uint64_t Fallback::record(const Job& job, Place& place, bool may_have_run, Time now) {
  const Charge& charge = job.charge(place.position);
  const Demand& demand = charge.demand;
  if (job.operation == Operation::check && demand.quota.tracks_reservations()) {
    if (Replica::Local* local = place.slot->value.local.get()) local->share.fraction = place.share;
    place.view = place.slot->value.view(now);
    return 0;
  }
  if (job.operation == Operation::peek || (demand.cost == 0 && job.operation != Operation::reset))
    return 0;
  if (const auto* lockout = std::get_if<Lockout>(&place.view)) {
    const bool is_change = takes(job.operation) ? lockout->is_changed_by(demand.cost, now)
                                                : job.operation == Operation::reset;
    if (!is_change) return 0;
  }
  if (place.slot == nullptr && takes(job.operation)) {
    place.slot = &place.shard->insert(place.id, memory::limit_id_of(charge),
                                      {unused_state(demand.quota.algorithm)});
  }
  if (place.slot == nullptr) return 0;

  Replica& replica = place.slot->value;
  const std::size_t heap_bytes_before = heap_bytes(replica);
  replica.count_own(job.operation, demand, now);
  std::uint64_t id = 0;
  if (takes(job.operation)) {
    id = take(charge, place, may_have_run, now);
  } else if (job.operation == Operation::reset) {
    replica = {unused_state(demand.quota.algorithm), replica.seen_at};
  } else {
    // If Redis has run the refund, taking it off the ledger would give it twice.
    Ledger* ledger = may_have_run ? nullptr : replica.ledger();
    const Demand unheard{demand.quota, ledger != nullptr ? ledger->refund(demand.cost) : 0};
    const Demand rest{demand.quota, demand.cost - unheard.cost};
    change(Operation::refund, {&rest, &replica.known}, now);
    if (replica.local) replica.local->share.refund(demand, now);
  }
  replicas.note_change(*place.slot, heap_bytes_before, now);
  if (id == 0) place.view = replica.view(now);
  return id;
}

std::uint64_t Fallback::take(const Charge& charge, Place& place, bool may_have_run, Time now) {
  const Demand& demand = charge.demand;
  Replica& replica = place.slot->value;
  Replica::Local& local = replica.make_local(demand.quota.algorithm);
  if (!local.ledger) local.ledger = std::make_unique<Ledger>(charge, replicas.open_ledgers);

  auto* window = std::get_if<FixedWindow>(&place.view);
  if (window != nullptr && fleet.size() > 1) follow_on(*window, replica, demand.quota, now);
  change(Operation::charge, {&demand, &place.view}, now);
  const Time ends_at = expires_at(place.view);

  local.share.fraction = place.share;
  const auto* lockout = std::get_if<Lockout>(&place.view);
  if (lockout == nullptr) local.share.take(demand, ends_at, now);
  local.last_id = ++replicas.last_id;
  local.ledger->quota = demand.quota;
  local.ledger->add({.first_id = local.last_id,
                     .id = local.last_id,
                     .amount = lockout != nullptr ? lockout->step : demand.cost,
                     .ends_at = ends_at,
                     .fate = may_have_run ? Ledger::Fate::doubtful : Ledger::Fate::unsent,
                     .doubted_at = now});
  return local.last_id;
}

Reading Fallback::reading_of(const Job& job, const Place& place, Time now) {
  const Demand& demand = job.charge(place.position).demand;
  Reading reading = read(job.operation, job.accepted, demand, place.view, now);
  Share untouched(demand.quota.algorithm);
  untouched.fraction = place.share;
  const Replica::Local* local = place.slot != nullptr ? place.slot->value.local.get() : nullptr;
  const Share& share = local != nullptr ? local->share : untouched;
  reading.remaining = std::min(reading.remaining, share.remaining(demand.quota, now));
  if (reading.wait) reading.wait = std::max(*reading.wait, place.wait_for_share);
  return reading;
}

Fallback::Undone Fallback::undo(Job& job) {
  job.degraded = job.accepted = true;
  const Undone outcome = undo_use(job.charge(0), job.receipts[0].ledger_id);
  if (job.size() == 1 || outcome == Undone::is_in_flight) return outcome;
  // Under a rate whose use is gone from here, what Redis may have is left there to expire.
  const bool was_only_here = reservations.withdraw(job);
  return was_only_here || job.charges.back().get().hold->has_rate ? outcome : Undone::is_in_redis;
}

Fallback::Undone Fallback::undo_use(const Charge& charge, std::uint64_t use) {
  const StateId id = StateId::of(charge);
  Replicas::Table::Shard& shard = replicas.table.shard_of(id);
  const std::scoped_lock lock(shard.mutex);
  Replicas::Slot* slot = shard.find(id);
  if (use == 0 || slot == nullptr || !slot->value.local) return Undone::done;

  Replica& replica = slot->value;
  Ledger* ledger = replica.ledger();
  Ledger::Entry* entry = ledger != nullptr ? ledger->find(use) : nullptr;
  if (entry == nullptr)
    return use <= replica.local->confirmed_id ? Undone::is_in_redis : Undone::done;
  if (entry->fate == Ledger::Fate::sending) return Undone::is_in_flight;

  const Time now = replicas.clock.now();
  const std::size_t heap_bytes_before = heap_bytes(replica);
  ledger->reduce(*entry, charge.demand.cost);
  if (replica.local->share.fraction > 0) replica.local->share.refund(charge.demand, now);
  replica.count_own(Operation::undo, charge.demand, now);
  replicas.note_change(*slot, heap_bytes_before, now);
  return Undone::done;
}

}  // namespace ratewell::outage
