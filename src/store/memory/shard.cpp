#include "store/memory/shard.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"

namespace ratewell::memory {

std::size_t heap_bytes(const State& state) {
  const auto* log = std::get_if<SlidingLog>(&state);
  return log != nullptr ? log->heap_bytes() : 0;
}

State* Shard::find(const StateId& id) {
  Slot& slot = slots_[position_of(id)];
  return slot.is_empty() ? nullptr : &slot.state;
}

void Shard::insert(const StateId& id, State state) {
  resize(slots_with_one_more());
  note_change(state, 0);
  Slot& slot = slots_[position_of(id)];
  RATEWELL_ASSERT(slot.is_empty() && size_ + 1 < slots_.size());
  slot = {id, std::move(state)};
  ++size_;
}

void Shard::erase(const StateId& id) { erase_at(position_of(id)); }

void Shard::note_change(const State& state, std::size_t heap_bytes_before) {
  heap_bytes_ += heap_bytes(state) - heap_bytes_before;
  earliest_expiry_ = std::min(earliest_expiry_, expires_at(state));
}

bool Shard::make_room(std::size_t max_bytes, Time now) {
  const auto fits = [&] {
    return (slots_with_one_more() * sizeof(Slot)) + heap_bytes_ <= max_bytes;
  };
  if (slots_with_one_more() > slots_.size() || !fits()) sweep_if_due(now);
  return fits();
}

void Shard::sweep_if_due(Time now) {
  if (now < earliest_expiry_ || now < swept_at_ + std::chrono::seconds(1)) return;
  swept_at_ = now;
  earliest_expiry_ = Time::max();
  for (std::size_t at = 0; at < slots_.size(); ++at) {
    const Slot& slot = slots_[at];
    while (!slot.is_empty() && expires_at(slot.state) <= now) erase_at(at);
    if (!slot.is_empty()) earliest_expiry_ = std::min(earliest_expiry_, expires_at(slot.state));
  }
  if (size_ < slots_.size() / 4) resize((2 * size_) + 1);
}

std::size_t Shard::position_of(const StateId& id) const {
  std::size_t at = home_of(id);
  while (slots_[at].id != id && !slots_[at].is_empty()) at = after(at);
  return at;
}

std::size_t Shard::slots_with_one_more() const {
  const bool is_crowded = 5 * (size_ + 1) > 4 * slots_.size();
  return is_crowded ? slots_.size() + (slots_.size() / 4) + 4 : slots_.size();
}

void Shard::erase_at(std::size_t hole) {
  const auto steps = [this](std::size_t from, std::size_t to) {
    return to >= from ? to - from : to + slots_.size() - from;
  };
  heap_bytes_ -= heap_bytes(slots_[hole].state);
  --size_;
  // A search stops at an empty slot, so states that lie beyond the hole from their home move in.
  for (std::size_t at = after(hole); !slots_[at].is_empty(); at = after(at)) {
    if (steps(home_of(slots_[at].id), at) < steps(hole, at)) continue;
    slots_[std::exchange(hole, at)] = std::move(slots_[at]);
  }
  slots_[hole] = {};
}

void Shard::resize(std::size_t slot_count) {
  if (slot_count == slots_.size()) return;
  for (Slot& slot : std::exchange(slots_, std::vector<Slot>(slot_count))) {
    if (!slot.is_empty()) slots_[position_of(slot.id)] = std::move(slot);
  }
}

}  // namespace ratewell::memory
