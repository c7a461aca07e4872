#pragma once

#include <cstddef>
#include <mutex>

#include <absl/container/flat_hash_map.h>

#include "store/state_id.hpp"

namespace ratewell::memory {

struct Entry {
  State state;
  /// For a copy of a state in Redis, when it was so there.
  Time seen_at{};
};

/// A slice of the memory store, small enough to sweep or grow without a pause that matters.
/// Hold `mutex` for every other member.
class Shard {
 public:
  std::mutex mutex;

  /// Valid until the next `insert`, `erase` or `sweep_if_due`.
  Entry* find(const StateId& key);
  void insert(const StateId& key, Entry entry);
  void erase(const StateId& key);

  /// Accounts for a change in place to a state, which held `heap_bytes_before`.
  void note_change(const State& state, std::size_t heap_bytes_before);

  /// Drops expired state, at most once a second so that the work stays a small share of the time.
  void sweep_if_due(Time now);

  [[nodiscard]] std::size_t size() const { return states_.size(); }
  /// The bytes held once there are `more` further states.
  [[nodiscard]] std::size_t bytes_with(std::size_t more) const;

 private:
  absl::flat_hash_map<StateId, Entry> states_;
  std::size_t heap_bytes_ = 0;
  Time earliest_expiry_ = Time::max();
  Time swept_at_{};
};

std::size_t heap_bytes(const State& state);

}  // namespace ratewell::memory
