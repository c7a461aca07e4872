#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

namespace ratewell {

/// Finds the keys that come most often, in bounded memory (Misra and Gries). Any key with more than
/// 1/capacity of the stream is held. Each carries a `Note` that describes it.
template <class Note>
class HeavyHitters {
 public:
  struct Entry {
    std::uint64_t key;
    Note note;
    /// Since the key was last inserted, so never too high.
    std::uint64_t count = 1;
    std::uint64_t credit = 1;
  };

  explicit HeavyHitters(std::size_t capacity) : capacity_(capacity) {}

  /// Counts the key `weight` times. Returns its note, or null if it is not held.
  template <class MakeNote>
  Note* add(std::uint64_t key, const MakeNote& make_note, std::uint64_t weight = 1) {
    if (const auto place = places_.find(key); place != places_.end()) {
      Entry& entry = entries_[place->second];
      entry.count += weight;
      entry.credit += weight;
      return &entry.note;
    }
    const std::uint64_t credit =
        entries_.size() < capacity_ ? weight : weight - decrement_all(weight);
    if (credit == 0) return nullptr;
    places_.emplace(key, entries_.size());
    return &entries_.emplace_back(Entry{key, make_note(), weight, credit}).note;
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Whether no key has had to go, so that every count is whole.
  [[nodiscard]] bool is_exact() const { return is_exact_; }

 private:
  /// Each credit taken was given by an `add`, so this costs a constant on average.
  /// Returns how much each has lost.
  std::uint64_t decrement_all(std::uint64_t most) {
    is_exact_ = false;
    std::uint64_t taken = most;
    for (const Entry& entry : entries_) taken = std::min(taken, entry.credit);
    for (Entry& entry : entries_) entry.credit -= taken;
    std::erase_if(entries_, [](const Entry& entry) { return entry.credit == 0; });
    places_.clear();
    places_.reserve(capacity_);
    for (std::size_t i = 0; i < entries_.size(); ++i) places_.emplace(entries_[i].key, i);
    return taken;
  }

  std::size_t capacity_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::uint64_t, std::size_t> places_;
  bool is_exact_ = true;
};

}  // namespace ratewell
