#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "base/periodic_thread.hpp"
#include "store/memory/eviction.hpp"

namespace ratewell::memory {

/// Values by state id, in shards that each keep to their share of `max_bytes`, so that no counter
/// is shared between threads. A thread of its own drops what has expired.
template <class Value>
class Table {
 public:
  using Shard = memory::Shard<Value>;
  using Locks = absl::InlinedVector<std::unique_lock<std::mutex>, 4>;

  Table(std::size_t max_bytes, Log log, std::function<Time()> now)
      : pressure(std::move(log), max_bytes),
        now_(std::move(now)),
        shards_(shard_count(max_bytes)),
        shard_bytes_(max_bytes / shards_.size()),
        sweeper_(std::chrono::seconds(2), [this] { sweep(); }) {}

  Pressure pressure;

  /// The file on disk is laid out by this, so it must not change.
  Shard& shard_of(const StateId& id) {
    return shards_[(stable_hash(id.high, 0) % (std::uint64_t{1} << 32U)) * shards_.size() >> 32U];
  }
  std::span<Shard> shards() { return shards_; }
  [[nodiscard]] std::size_t shard_bytes() const { return shard_bytes_; }

  /// Many of these at once wait for memory together, and not each in turn.
  void prefetch(const StateId& id) {
    Shard& shard = shard_of(id);
    const std::scoped_lock lock(shard.mutex);
    shard.prefetch(id);
  }

  /// In address order, so that jobs on overlapping shards cannot deadlock.
  static Locks lock(absl::InlinedVector<Shard*, 4> shards) {
    std::ranges::sort(shards);
    shards.erase(std::ranges::unique(shards).begin(), shards.end());
    Locks locks;
    for (Shard* shard : shards) locks.emplace_back(shard->mutex);
    return locks;
  }

  /// Promises a locked shard's room to one more newcomer. Whoever holds the lock resets `reserved`.
  bool reserve(Shard& shard, const Charge& charge, Time now) {
    if (!has_room(shard, charge, shard.reserved + 1, now)) {
      pressure.note(charge.is_shadow ? Pressure::Step::dropped_shadow : Pressure::Step::turned_away,
                    limit_id_of(charge), 1, now);
      return false;
    }
    ++shard.reserved;
    return true;
  }

  /// For after a value has grown. If nothing else can make way, its own log does.
  void keep_within_bounds(Shard& shard, const StateId& id, const Charge& charge, Time now) {
    if (shard.bytes_with(0) <= shard_bytes_ || has_room(shard, charge, 0, now)) return;
    auto* slot = shard.find(id);
    if (slot == nullptr || longest_log(slot->value) < 2) return;
    const std::size_t before = heap_bytes(slot->value);
    merge_logs(slot->value, longest_log(slot->value) / 2);
    shard.note_change(*slot, before);
    pressure.note(Pressure::Step::merged, slot->limit, 1, now);
  }

  void sweep() {
    for (Shard& shard : shards_) {
      const std::scoped_lock lock(shard.mutex);
      shard.sweep_if_due(now_());
    }
  }

  /// With what has expired and is not yet swept.
  std::size_t size() {
    return sum([](const Shard& shard) { return shard.size(); });
  }
  std::size_t bytes() {
    return sum([](const Shard& shard) { return shard.bytes_with(0); });
  }

 private:
  /// A shard holds two copies of its table while it grows, so even a small table has several.
  static std::size_t shard_count(std::size_t max_bytes) {
    return std::clamp<std::size_t>(max_bytes >> 22U,
                                   std::clamp<std::size_t>(max_bytes >> 17U, 1, 32), 16'384);
  }

  bool has_room(Shard& shard, const Charge& charge, std::size_t newcomers, Time now) {
    if (shard.bytes_with(newcomers) > shard_bytes_) pressure.learn_name(charge);
    return make_room(
        shard, {limit_id_of(charge), charge.is_shadow, newcomers, shard_bytes_, &pressure}, now);
  }

  template <class Measure>
  std::size_t sum(const Measure& measure) {
    std::size_t total = 0;
    for (Shard& shard : shards_) {
      const std::scoped_lock lock(shard.mutex);
      total += measure(shard);
    }
    return total;
  }

  std::function<Time()> now_;
  std::vector<Shard> shards_;
  std::size_t shard_bytes_;
  PeriodicThread sweeper_;
};

}  // namespace ratewell::memory
