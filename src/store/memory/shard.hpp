#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include <absl/hash/hash.h>

#include "model/state_id.hpp"

namespace ratewell::memory {

/// A slice of the memory store, small enough to sweep or grow without a pause that matters.
/// Hold `mutex` for every other member.
///
/// It is a hash table with linear probing that grows by a quarter. Library tables double, and so
/// take up to 110 bytes for a state where this takes 75.
class alignas(64) Shard {
 public:
  std::mutex mutex;
  /// For copies of states in Redis: the latest of Redis's times that any was seen at.
  Time last_seen_at{};

  /// Valid until the next `insert`, `erase` or sweep.
  State* find(const StateId& id);
  /// Starts to fetch what `find` will read, which is rarely in the processor's cache.
  [[gnu::always_inline]] void prefetch(const StateId& id) const {
    const std::size_t home = home_of(id);
    __builtin_prefetch(&slots_[home]);
    __builtin_prefetch(&slots_[after(after(home))]);
  }
  void insert(const StateId& id, State state);
  void erase(const StateId& id);

  /// Accounts for a change in place to a state, which held `heap_bytes_before`.
  void note_change(const State& state, std::size_t heap_bytes_before);

  /// Whether one more state keeps the shard within `max_bytes`. Rather than grow or refuse, it
  /// first sweeps.
  bool make_room(std::size_t max_bytes, Time now);
  /// Drops expired state, at most once a second so that the work stays a small share of the time.
  void sweep_if_due(Time now);

  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Slot {
    StateId id;
    State state;
    [[nodiscard]] bool is_empty() const { return id.low == 0; }
  };

  [[nodiscard]] std::size_t home_of(const StateId& id) const {
    // Scales 32 bits of the hash to the size, which spares a division.
    return (absl::Hash<StateId>()(id) >> 32U) * slots_.size() >> 32U;
  }
  [[nodiscard]] std::size_t after(std::size_t at) const {
    return at + 1 < slots_.size() ? at + 1 : 0;
  }
  /// Where the state is, or else the empty slot where it would go.
  [[nodiscard]] std::size_t position_of(const StateId& id) const;
  [[nodiscard]] std::size_t slots_with_one_more() const;
  void erase_at(std::size_t hole);
  void resize(std::size_t slot_count);

  /// Never all in use.
  std::vector<Slot> slots_ = std::vector<Slot>(1);
  std::size_t size_ = 0;
  std::size_t heap_bytes_ = 0;
  Time earliest_expiry_ = Time::max();
  Time swept_at_{};
};

std::size_t heap_bytes(const State& state);

}  // namespace ratewell::memory
