#include "store/memory/shard.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ratewell::memory {

std::size_t heap_bytes(const State& state) {
  const auto* log = std::get_if<SlidingLog>(&state);
  return log != nullptr ? log->heap_bytes() : 0;
}

Entry* Shard::find(const StateId& key) {
  const auto found = states_.find(key);
  return found == states_.end() ? nullptr : &found->second;
}

void Shard::insert(const StateId& key, Entry entry) {
  note_change(entry.state, 0);
  states_.emplace(key, std::move(entry));
}

void Shard::erase(const StateId& key) {
  const auto found = states_.find(key);
  heap_bytes_ -= heap_bytes(found->second.state);
  states_.erase(found);
}

void Shard::note_change(const State& state, std::size_t heap_bytes_before) {
  heap_bytes_ += heap_bytes(state) - heap_bytes_before;
  earliest_expiry_ = std::min(earliest_expiry_, expires_at(state));
}

void Shard::sweep_if_due(Time now) {
  if (now < earliest_expiry_ || now < swept_at_ + std::chrono::seconds(1)) return;
  swept_at_ = now;
  earliest_expiry_ = Time::max();
  absl::erase_if(states_, [&](const auto& entry) {
    const Time expiry = expires_at(entry.second.state);
    if (expiry > now) {
      earliest_expiry_ = std::min(earliest_expiry_, expiry);
      return false;
    }
    heap_bytes_ -= heap_bytes(entry.second.state);
    return true;
  });
  if (states_.size() < states_.capacity() / 4) states_.rehash(0);
}

std::size_t Shard::bytes_with(std::size_t more) const {
  // Abseil's table has a control byte for each slot, and may double once it is 25/32 full.
  const std::size_t slots = std::bit_ceil(((states_.size() + more) * 32 / 25) + 1);
  return (slots * (sizeof(StateId) + sizeof(Entry) + 1)) + heap_bytes_;
}

}  // namespace ratewell::memory
