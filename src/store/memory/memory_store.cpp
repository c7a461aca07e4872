#include "store/memory/memory_store.hpp"

#include <algorithm>
#include <condition_variable>
#include <span>
#include <utility>

#include <fmt/format.h>

namespace ratewell::memory {
namespace {

// Each shard keeps to its own share of the cap, so that no counter is shared between threads.
constexpr std::size_t bytes_per_shard = std::size_t{1} << 20U;
constexpr std::size_t most_shards = 1024;
constexpr std::chrono::seconds sweep_interval(2);

template <class T>
using Few = absl::InlinedVector<T, 4>;

/// Where one charge's state lives.
struct Place {
  StateId key;
  Shard* shard;
  /// Null for a new subject, which works on `fresh` until it proves worth keeping.
  State* stored = nullptr;
  State fresh{};
  std::size_t heap_bytes_before = 0;

  State& state() { return stored != nullptr ? *stored : fresh; }
};

/// Locks in address order, so that jobs on overlapping shards cannot deadlock.
Few<std::unique_lock<std::mutex>> lock_shards(std::span<const Place> places) {
  Few<Shard*> shards;
  for (const Place& place : places) shards.push_back(place.shard);
  std::ranges::sort(shards);
  shards.erase(std::ranges::unique(shards).begin(), shards.end());
  Few<std::unique_lock<std::mutex>> locks;
  for (Shard* shard : shards) locks.emplace_back(shard->mutex);
  return locks;
}

void write_back(std::span<Place> places, Time now) {
  // Inserting moves other states, so it comes last.
  for (Place& place : places) {
    if (place.stored == nullptr) continue;
    place.shard->note_change(*place.stored, place.heap_bytes_before);
    if (expires_at(*place.stored) == Time{}) place.shard->erase(place.key);
  }
  for (Place& place : places) {
    if (place.stored == nullptr && expires_at(place.fresh) > now) {
      place.shard->insert(place.key, {std::move(place.fresh)});
    }
  }
}

}  // namespace

MemoryStore::MemoryStore(std::shared_ptr<const Clock> clock, std::size_t max_bytes)
    : clock_(std::move(clock)),
      max_bytes_(max_bytes),
      shards_(std::clamp<std::size_t>(max_bytes / bytes_per_shard, 1, most_shards)),
      sweeper_([this](const std::stop_token& stop) { sweep_until(stop); }) {}

void MemoryStore::submit(Job& job) {
  job.failure = run(job);
  job.finish();
}

MaybeFailed MemoryStore::run(Job& job) {
  Few<Place> places;
  for (const Charge& charge : job.charges) {
    const StateId key = StateId::of(charge);
    places.push_back({key, &shard_of(key)});
  }
  const auto locks = lock_shards(places);
  // Read under the locks, so that each state sees time in order.
  const Time now = clock_->now();
  for (const Place& place : places) place.shard->sweep_if_due(now);

  Few<Account> accounts;
  for (std::size_t i = 0; i < places.size(); ++i) {
    Place& place = places[i];
    const Demand& demand = job.charges[i].demand;
    if (Entry* entry = place.shard->find(place.key)) {
      place.stored = &entry->state;
    } else {
      if (takes(job.operation) && demand.cost > 0 &&
          place.shard->bytes_with(1) > max_bytes_ / shards_.size()) {
        return Failed{Cause::store_full,
                      fmt::format("the memory store is full and takes no new subject until others "
                                  "expire; raise --max-memory, now {} bytes",
                                  max_bytes_)};
      }
      place.fresh = unused_state(demand.quota.algorithm);
    }
    place.heap_bytes_before = heap_bytes(place.state());
    accounts.push_back({&demand, &place.state()});
  }

  job.accepted = apply(job.operation, accounts, now);
  for (std::size_t i = 0; i < places.size(); ++i) {
    Charge& charge = job.charges[i];
    charge.reading = read(job.operation, job.accepted, charge.demand, places[i].state(), now);
  }
  if (job.accepted) write_back(places, now);
  return std::nullopt;
}

void MemoryStore::remember(const Charge& charge, const State& state, Time seen_at) {
  const StateId key = StateId::of(charge);
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  if (Entry* entry = shard.find(key)) {
    // Another thread may have brought a later reply first.
    if (seen_at < entry->seen_at) return;
    const std::size_t heap_bytes_before = heap_bytes(entry->state);
    *entry = {state, seen_at};
    return shard.note_change(state, heap_bytes_before);
  }
  if (expires_at(state) <= seen_at) return;
  shard.sweep_if_due(seen_at);
  // Subjects with quota to spare may fill a quarter, so that a crowd of them cannot keep out one
  // that has none. Those may fill half, and the rest is for subjects first seen in an outage.
  const bool is_out = charge.reading.remaining < std::max<Amount>(charge.demand.cost, 1);
  if (shard.bytes_with(1) <= max_bytes_ / shards_.size() / (is_out ? 2 : 4)) {
    shard.insert(key, {state, seen_at});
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
