#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include <absl/hash/hash.h>

#include "base/assert.hpp"
#include "store/memory/page_allocator.hpp"
#include "store/memory/slot.hpp"

namespace ratewell::memory {

/// A slice of a table, small enough to sweep or grow without a pause that matters. Hold `mutex` for
/// every other member.
///
/// It is a hash table with linear probing that grows by a quarter. Library tables double, and so
/// take up to 110 bytes for a state where this takes 75.
template <class Value>
class alignas(64) Shard {
 public:
  using Slot = memory::Slot<Value>;

  struct Growth {
    LimitId limit = 0;
    std::uint32_t bytes = 0;
  };

  /// What the disk has not been told.
  struct Unsaved {
    bool has_changes = false;
    std::size_t changed_states = 0;
    std::vector<StateId> erased{};
    /// So many were erased that only a whole copy will do.
    bool needs_copy = false;
  };

  std::mutex mutex;
  Unsaved unsaved;
  /// Newcomers that have been promised room, and are not yet inserted.
  std::size_t reserved = 0;
  /// Limits for which no room could be made, and until when that is taken to hold.
  std::vector<std::pair<LimitId, Time>> hopeless;

  /// Valid until the next `insert`, `erase` or sweep.
  Slot* find(const StateId& id) {
    Slot& slot = slots_[position_of(id)];
    return slot.is_empty() ? nullptr : &slot;
  }

  /// Starts to fetch what `find` will read, which is rarely in the processor's cache.
  [[gnu::always_inline]] void prefetch(const StateId& id) const {
    const std::size_t home = home_of(id);
    __builtin_prefetch(&slots_[home]);
    __builtin_prefetch(&slots_[after(after(home))]);
  }

  Slot& insert(const StateId& id, LimitId limit, Value value) {
    resize(slots_with(1));
    Slot& slot = slots_[position_of(id)];
    RATEWELL_ASSERT(slot.is_empty() && size_ + 1 < slots_.size());
    slot.id = id;
    slot.limit = limit;
    slot.value = std::move(value);
    ++size_;
    note_growth(limit, sizeof(Slot));
    note_change(slot, 0);
    return slot;
  }

  void erase(const StateId& id) { erase_at(position_of(id), /*is_news_to_disk=*/true); }

  /// Accounts for a change in place to a value, which held `heap_bytes_before`.
  void note_change(Slot& slot, std::size_t heap_bytes_before) {
    const std::size_t bytes = heap_bytes(slot.value);
    if (bytes > heap_bytes_before) note_growth(slot.limit, bytes - heap_bytes_before);
    heap_bytes_ += bytes - heap_bytes_before;
    earliest_expiry_ = std::min(earliest_expiry_, expires_at(slot.value));
    if (!slot.is_unsaved) ++unsaved.changed_states;
    slot.is_unsaved = unsaved.has_changes = true;
  }

  /// Drops expired state, at most once a second so that the work stays a small share of the time.
  void sweep_if_due(Time now) {
    if (now < earliest_expiry_ || now < swept_at_ + std::chrono::seconds(1)) return;
    swept_at_ = now;
    earliest_expiry_ = Time::max();
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      const Slot& slot = slots_[at];
      while (!slot.is_empty() && expires_at(slot.value) <= now) erase_at(at, slot.is_unsaved);
      if (!slot.is_empty()) earliest_expiry_ = std::min(earliest_expiry_, expires_at(slot.value));
    }
    if (size_ < slots_.size() / 4) shrink_for(size_ + (size_ / 2));
  }

  /// To a size that growing also passes through, so that a load needs no more room than was saved.
  void shrink_for(std::size_t states) { resize(std::min(slots_.size(), slots_for(states, 1))); }

  /// `visit` must not insert or erase.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (auto& slot : slots_) {  // NOLINT(misc-const-correctness): some visitors change it
      if (!slot.is_empty()) visit(slot);
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool would_grow(std::size_t more) const { return slots_with(more) > slots_.size(); }
  [[nodiscard]] std::size_t bytes_with(std::size_t more) const {
    // Logs that grow and are merged leave holes in the heap.
    return (slots_with(more) * sizeof(Slot)) + heap_bytes_ + (heap_bytes_ / 8);
  }
  [[nodiscard]] std::size_t table_bytes() const { return slots_.size() * sizeof(Slot); }
  [[nodiscard]] std::size_t bytes_in_use() const { return (size_ * sizeof(Slot)) + heap_bytes_; }
  /// The last times that it grew, in no order.
  [[nodiscard]] const auto& recent_growth() const { return growth_; }

 private:
  using Slots = std::vector<Slot, PageAllocator<Slot>>;

  [[nodiscard]] std::size_t home_of(const StateId& id) const {
    // Scales 32 bits of the hash to the size, which spares a division.
    return (absl::HashOf(id.low ^ salt_) >> 32U) * slots_.size() >> 32U;
  }
  [[nodiscard]] std::size_t after(std::size_t at) const {
    return at + 1 < slots_.size() ? at + 1 : 0;
  }

  /// Where the state is, or else the empty slot where it would go.
  [[nodiscard]] std::size_t position_of(const StateId& id) const {
    std::size_t at = home_of(id);
    while (slots_[at].id != id && !slots_[at].is_empty()) at = after(at);
    return at;
  }

  [[nodiscard]] std::size_t slots_with(std::size_t more) const {
    return slots_for(size_ + more, slots_.size());
  }

  static std::size_t slots_for(std::size_t states, std::size_t count) {
    while (5 * states > 4 * count) count += (count / 4) + 4;
    return count;
  }

  void note_growth(LimitId limit, std::size_t bytes) {
    growth_[growths_++ % growth_.size()] = {limit, static_cast<std::uint32_t>(bytes)};
  }

  void erase_at(std::size_t hole, bool is_news_to_disk) {
    const auto steps = [this](std::size_t from, std::size_t to) {
      return to >= from ? to - from : to + slots_.size() - from;
    };
    if (is_news_to_disk && slots_[hole].is_on_disk) note_erased(slots_[hole].id);
    // Even what has expired, so that the file shrinks.
    unsaved.has_changes = true;
    heap_bytes_ -= heap_bytes(slots_[hole].value);
    --size_;
    // A search stops at an empty slot, so states that lie beyond the hole from their home move in.
    for (std::size_t at = after(hole); !slots_[at].is_empty(); at = after(at)) {
      if (steps(home_of(slots_[at].id), at) < steps(hole, at)) continue;
      slots_[std::exchange(hole, at)] = std::move(slots_[at]);
    }
    slots_[hole] = {};
  }

  void note_erased(const StateId& id) {
    if (unsaved.erased.size() > size_ / 16)
      unsaved = {.changed_states = unsaved.changed_states, .needs_copy = true};
    if (!unsaved.needs_copy) unsaved.erased.push_back(id);
  }

  void resize(std::size_t slot_count) {
    if (slot_count == slots_.size()) return;
    for (Slot& slot : std::exchange(slots_, Slots(slot_count))) {
      if (!slot.is_empty()) slots_[position_of(slot.id)] = std::move(slot);
    }
  }

  /// Never all in use.
  Slots slots_ = Slots(1);
  /// States are saved in the order of their slots. Loaded in that order, they would all collide.
  std::uint64_t salt_ = std::chrono::steady_clock::now().time_since_epoch().count();
  std::size_t size_ = 0;
  std::size_t heap_bytes_ = 0;
  Time earliest_expiry_ = Time::max();
  Time swept_at_{};
  std::size_t growths_ = 0;
  std::array<Growth, 64> growth_{};
};

}  // namespace ratewell::memory
