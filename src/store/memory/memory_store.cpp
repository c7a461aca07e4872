#include "store/memory/memory_store.hpp"

#include <algorithm>
#include <condition_variable>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "base/assert.hpp"

namespace ratewell::memory {
namespace {

// Each shard keeps to its own share of the cap, so that no counter is shared between threads.
constexpr std::size_t bytes_per_shard = std::size_t{4} << 20U;
constexpr std::size_t most_shards = 16'384;
constexpr std::chrono::seconds sweep_interval(2);

/// Locks in address order, so that jobs on overlapping shards cannot deadlock.
auto lock_in_order(absl::InlinedVector<Shard*, 4>& shards) {
  std::ranges::sort(shards);
  shards.erase(std::ranges::unique(shards).begin(), shards.end());
  absl::InlinedVector<std::unique_lock<std::mutex>, 4> locks;
  for (Shard* shard : shards) locks.emplace_back(shard->mutex);
  return locks;
}

}  // namespace

/// Where one charge's state lives.
struct MemoryStore::Place {
  StateId id;
  Shard* shard = nullptr;
  /// Null for a new subject, which works on `fresh` until it proves worth keeping.
  State* stored = nullptr;
  State fresh{};
  std::size_t heap_bytes_before = 0;

  State& state() { return stored != nullptr ? *stored : fresh; }
};

MemoryStore::MemoryStore(std::shared_ptr<const Clock> clock, std::size_t max_bytes)
    : clock_(std::move(clock)),
      max_bytes_(max_bytes),
      shards_(std::clamp<std::size_t>(max_bytes / bytes_per_shard, 1, most_shards)),
      shard_bytes_(max_bytes / shards_.size()),
      sweeper_([this](const std::stop_token& stop) { sweep_until(stop); }) {}

void MemoryStore::submit(Job& job) {
  job.charges.size() == 1 ? run_single(job) : run_multiple(job);
  job.finish();
}

MemoryStore::Place MemoryStore::place_of(const Charge& charge) {
  const StateId id = StateId::of(charge);
  return {id, &shards_[(id.high >> 32U) * shards_.size() >> 32U]};
}

void MemoryStore::run_single(Job& job) {
  Place place = place_of(job.charge(0));
  Account account{};
  const std::scoped_lock lock(place.shard->mutex);
  run_locked(job, {&place, 1}, {&account, 1});
}

void MemoryStore::run_multiple(Job& job) {
  absl::InlinedVector<Place, 4> places;
  absl::InlinedVector<Shard*, 4> shards;
  for (const Charge& charge : job.charges) {
    shards.push_back(places.emplace_back(place_of(charge)).shard);
  }
  absl::InlinedVector<Account, 4> accounts(places.size());
  const auto locks = lock_in_order(shards);
  run_locked(job, places, accounts);
}

void MemoryStore::run_locked(Job& job, std::span<Place> places, std::span<Account> accounts) {
  for (const Place& place : places) place.shard->prefetch(place.id);
  // Read under the locks, so that each state sees time in order.
  const Time now = clock_->now();
  if (!find_states(job, places, now)) {
    job.failure = {Cause::store_full,
                   fmt::format("the memory store is full and takes no new subject until others "
                               "expire; raise --max-memory, now {} bytes",
                               max_bytes_)};
    return;
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i].heap_bytes_before = heap_bytes(places[i].state());
    accounts[i] = job.account(i, places[i].state());
  }
  job.accepted = apply(job.operation, accounts, now);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Charge& charge = job.charge(i);
    job.readings[i] = read(job.operation, job.accepted, charge.demand, places[i].state(), now);
    // Never over the limit.
    RATEWELL_ASSERT(!job.accepted || job.operation != Operation::check ||
                    used(places[i].state(), charge.demand.quota, now) <=
                        charge.demand.quota.capacity);
  }
  if (job.accepted) write_back(places, now);
}

/// False if a new subject has no room.
bool MemoryStore::find_states(const Job& job, std::span<Place> places, Time now) const {
  bool has_newcomer = false;
  for (std::size_t i = 0; i < places.size(); ++i) {
    Place& place = places[i];
    const Demand& demand = job.charge(i).demand;
    place.stored = place.shard->find(place.id);
    if (place.stored == nullptr && takes(job.operation) && demand.cost > 0) {
      if (!place.shard->make_room(shard_bytes_, now)) return false;
      has_newcomer = true;
    }
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    Place& place = places[i];
    // Making room may have moved or dropped what was found.
    if (has_newcomer && place.stored != nullptr) place.stored = place.shard->find(place.id);
    if (place.stored == nullptr) place.fresh = unused_state(job.charge(i).demand.quota.algorithm);
  }
  return true;
}

void MemoryStore::write_back(std::span<Place> places, Time now) {
  bool has_emptied = false;
  for (const Place& place : places) {
    if (place.stored == nullptr) continue;
    place.shard->note_change(*place.stored, place.heap_bytes_before);
    has_emptied = has_emptied || expires_at(*place.stored) == Time{};
  }
  // Erasing and inserting move other states, so they come last.
  for (Place& place : places) {
    if (place.stored == nullptr) {
      if (expires_at(place.fresh) > now) place.shard->insert(place.id, std::move(place.fresh));
    } else if (has_emptied && expires_at(*place.shard->find(place.id)) == Time{}) {
      place.shard->erase(place.id);
    }
  }
}

void MemoryStore::remember(const Charge& charge, const State& state, Time seen_at) {
  const Place place = place_of(charge);
  Shard& shard = *place.shard;
  const std::scoped_lock lock(shard.mutex);
  shard.last_seen_at = std::max(shard.last_seen_at, seen_at);
  if (State* held = shard.find(place.id)) {
    // Another thread may have brought a later reply first. Then the fuller state is the safer.
    const Quota& quota = charge.demand.quota;
    if (seen_at < shard.last_seen_at &&
        used(state, quota, seen_at) <= used(*held, quota, seen_at)) {
      return;
    }
    const std::size_t heap_bytes_before = heap_bytes(*held);
    *held = state;
    return shard.note_change(*held, heap_bytes_before);
  }
  // Subjects with quota to spare may fill a quarter, so that a crowd of them cannot keep out one
  // that has none. Those may fill half, and the rest is for subjects first seen in an outage.
  const bool is_out = charge.demand.quota.capacity - used(state, charge.demand.quota, seen_at) <
                      std::max<Amount>(charge.demand.cost, 1);
  if (expires_at(state) > seen_at && shard.make_room(shard_bytes_ / (is_out ? 2 : 4), seen_at)) {
    shard.insert(place.id, state);
  }
}

void MemoryStore::sweep() {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    shard.sweep_if_due(clock_->now());
  }
}

std::size_t MemoryStore::size() {
  std::size_t total = 0;
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    total += shard.size();
  }
  return total;
}

void MemoryStore::sweep_until(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any woken;
  std::unique_lock lock(mutex);
  while (!woken.wait_for(lock, stop, sweep_interval, [&] { return stop.stop_requested(); })) {
    sweep();
  }
}

}  // namespace ratewell::memory
