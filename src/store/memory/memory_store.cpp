#include "store/memory/memory_store.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/assert.hpp"

namespace ratewell::memory {

/// Where one charge's state lives.
struct MemoryStore::Place {
  StateId id;
  Shard<State>* shard = nullptr;
  /// Null for a new subject, which works on `fresh` until it proves worth keeping.
  Slot<State>* slot = nullptr;
  State fresh{};
  std::size_t heap_bytes_before = 0;
  /// There is no room for it, and its limit admits it all the same.
  bool is_not_kept = false;

  State& state() { return slot != nullptr ? slot->value : fresh; }
};

MemoryStore::MemoryStore(const Options& options)
    : clock_(options.clock ? options.clock : std::make_shared<SteadyClock>()),
      max_bytes_(options.max_memory),
      default_policy_(options.on_store_failure),
      table_(options.max_memory, options.log, [this] { return now(); }) {}

Micros MemoryStore::never_before(Time time) {
  return lead_ = std::max(time - clock_->now(), Micros::zero());
}

void MemoryStore::submit(Job& job) {
  job.size() == 1 ? run_single(job) : run_multiple(job);
  job.finish();
}

MemoryStore::Place MemoryStore::place_of(const Charge& charge) {
  const StateId id = StateId::of(charge);
  return {id, &table_.shard_of(id)};
}

void MemoryStore::run_single(Job& job) {
  Place place = place_of(job.charge(0));
  Account account{};
  const std::scoped_lock lock(place.shard->mutex);
  run_locked(job, {&place, 1}, {&account, 1});
}

void MemoryStore::run_multiple(Job& job) {
  absl::InlinedVector<Place, 4> places;
  absl::InlinedVector<Shard<State>*, 4> shards;
  for (const Charge& charge : job.charges) {
    shards.push_back(places.emplace_back(place_of(charge)).shard);
  }
  absl::InlinedVector<Account, 4> accounts(places.size());
  const auto locks = Table<State>::lock(std::move(shards));
  run_locked(job, places, accounts);
}

void MemoryStore::run_locked(Job& job, std::span<Place> places, std::span<Account> accounts) {
  for (const Place& place : places) place.shard->prefetch(place.id);
  // Read under the locks, so that each state sees time in order.
  const Time now = this->now();
  find_states(job, places, accounts);
  job.accepted = fits(job.operation, accounts, now);

  const auto is_new = [](const Place& place) { return place.slot == nullptr; };
  const bool may_add = takes(job.operation) || job.operation == Operation::settle;
  if (job.accepted && may_add && std::ranges::any_of(places, is_new)) {
    job.accepted = reserve_room(job, places, now);
    if (!job.accepted) return;
    // Making room may have moved, merged or forgotten what was found.
    find_states(job, places, accounts);
  }

  for (std::size_t i = 0; i < places.size() && job.accepted; ++i) {
    change(job.operation, accounts[i], now);
    if (job.charge(i).hold != nullptr) change_reservation(job, i, places, accounts, now);
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Charge& charge = job.charge(i);
    job.readings[i] = read(job.operation, job.accepted, charge.demand, places[i].state(), now);
    if (places[i].slot != nullptr) note_standing(*places[i].slot, charge, job.readings[i]);
    // Never over the limit.
    RATEWELL_ASSERT(
        !job.accepted || job.operation != Operation::check || job.readings[i].remaining > 0 ||
        used(places[i].state(), charge.demand.quota, now) <= charge.demand.quota.capacity);
    if (!decides(job.operation) || !table_.pressure.is_on(now)) continue;
    if (table_.pressure.has_cost(Pressure::Step::forgot, charge, now)) job.degraded = true;
    job.readings[i].is_overcounted = table_.pressure.has_cost(Pressure::Step::merged, charge, now);
  }
  if (job.accepted && job.operation != Operation::peek) keep_changes(job, places, now);
}

void MemoryStore::change_reservation(Job& job, std::size_t record, std::span<Place> places,
                                     std::span<const Account> accounts, Time now) {
  if (job.operation != Operation::check && !amends(job.operation)) return;
  const Hold& hold = *job.charge(record).hold;
  const ReservationStates states{hold.has_rate ? accounts[record - 2] : Account{},
                                 std::get<Slots>(places[record - 1].state()),
                                 std::get<ReservationRecord>(places[record].state())};
  if (job.operation == Operation::renew) {
    job.accepted = renew_reservation(hold, states, now);
  } else if (job.operation == Operation::settle) {
    job.accepted = settle_reservation(hold, states, now);
  } else if (!places[record].is_not_kept) {
    open_reservation(hold, job.charge(record).demand.cost, states, now);
  }
}

void MemoryStore::find_states(const Job& job, std::span<Place> places,
                              std::span<Account> accounts) {
  for (std::size_t i = 0; i < places.size(); ++i) {
    Place& place = places[i];
    place.slot = place.shard->find(place.id);
    if (place.slot == nullptr) place.fresh = unused_state(job.charge(i).demand.quota.algorithm);
    place.heap_bytes_before = heap_bytes(place.state());
    accounts[i] = job.account(i, place.state());
  }
}

/// Fails the job if a new subject has no room, unless its limit allows that.
bool MemoryStore::reserve_room(Job& job, std::span<Place> places, Time now) {
  for (std::size_t i = 0; i < places.size() && !job.failure; ++i) {
    Place& place = places[i];
    const Charge& charge = job.charge(i);
    const bool is_added = charge.demand.creates_state() &&
                          (takes(job.operation) || !charge.demand.quota.tracks_reservations());
    if (place.slot != nullptr || !is_added || table_.reserve(*place.shard, charge, now)) continue;
    if (policy_of(charge) == OnStoreFailure::allow && !charge.is_shadow) {
      place.is_not_kept = job.degraded = true;
      continue;
    }
    job.failure = {Cause::store_full,
                   fmt::format("the memory store is full and takes no new subject until others "
                               "expire; raise --max-memory, now {} bytes",
                               max_bytes_)};
  }
  for (const Place& place : places) place.shard->reserved = 0;
  return !job.failure;
}

void MemoryStore::keep_changes(const Job& job, std::span<Place> places, Time now) {
  bool has_emptied = false;
  for (const Place& place : places) {
    if (place.slot == nullptr) continue;
    place.shard->note_change(*place.slot, place.heap_bytes_before);
    has_emptied = has_emptied || expires_at(place.slot->value) == Time{};
  }
  // Erasing and inserting move other states, so they come last.
  for (std::size_t i = 0; i < places.size(); ++i) {
    Place& place = places[i];
    if (place.slot == nullptr) {
      if (place.is_not_kept || expires_at(place.fresh) <= now) continue;
      note_standing(
          place.shard->insert(place.id, limit_id_of(job.charge(i)), std::move(place.fresh)),
          job.charge(i), job.readings[i]);
    } else if (has_emptied && expires_at(place.shard->find(place.id)->value) == Time{}) {
      place.shard->erase(place.id);
    }
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (job.charge(i).demand.quota.algorithm != Algorithm::sliding_log) continue;
    table_.keep_within_bounds(*places[i].shard, places[i].id, job.charge(i), now);
  }
}

void MemoryStore::note_standing(Slot<State>& slot, const Charge& charge,
                                const Reading& reading) const {
  slot.note_standing(charge, reading.remaining);
  if (policy_of(charge) == OnStoreFailure::deny) slot.is_protected = true;
}

}  // namespace ratewell::memory
