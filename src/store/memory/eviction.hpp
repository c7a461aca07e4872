#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "store/memory/pressure.hpp"
#include "store/memory/shard.hpp"

namespace ratewell::memory {

/// Who needs room in a shard, and what may be done to make it.
struct Need {
  LimitId limit;
  bool is_shadow;
  std::size_t newcomers;
  std::size_t max_bytes;
  /// Null if nothing is lost by it.
  Pressure* pressure;
  std::uint16_t highest_rank = std::numeric_limits<std::uint16_t>::max();
};

/// Makes room in a full shard: drops what no rule reaches, then shadow state, then merges logs,
/// then forgets the subjects that have used least. Each step frees a sixteenth of the shard, so
/// that its scan is rare.
template <class Value>
class Eviction {
 public:
  Eviction(Shard<Value>& shard, const Need& need, Time now)
      : shard_(shard), need_(need), now_(now) {}

  [[nodiscard]] bool run() {
    take_stock();
    for (const auto& [limit, holding] : holdings_) {
      if (need_.pressure == nullptr || !need_.pressure->is_retired(limit)) continue;
      forget(Step::forgot, [retired = limit](const Slot& slot) { return slot.limit == retired; });
    }
    if (has_shadow_state_) {
      forget(Step::dropped_shadow, [](const Slot& slot) { return slot.is_shadow; });
    }
    if (fits() || need_.is_shadow) return fits();
    for (const LimitId limit : victims()) {
      merge(limit);
      forget(Step::forgot, [&](const Slot& slot) {
        return slot.limit == limit && !slot.is_protected && !is_in_force(slot.value, now_);
      });
      if (fits()) return true;
    }
    return false;
  }

 private:
  using Slot = Shard<Value>::Slot;
  using Step = Pressure::Step;

  struct Holding {
    std::size_t bytes = 0;
    std::size_t recent_growth = 0;
    std::size_t longest_log = 0;
  };

  [[nodiscard]] bool fits(std::size_t spare_bytes = 0) const {
    return shard_.bytes_with(need_.newcomers) + spare_bytes <= need_.max_bytes;
  }
  static std::size_t bytes_of(const Slot& slot) { return sizeof(Slot) + heap_bytes(slot.value); }

  void take_stock() {
    holdings_.try_emplace(need_.limit);
    shard_.for_each([this](const Slot& slot) {
      Holding& holding = holdings_[slot.limit];
      holding.bytes += bytes_of(slot);
      holding.longest_log = std::max(holding.longest_log, longest_log(slot.value));
      has_shadow_state_ = has_shadow_state_ || slot.is_shadow;
    });
    for (const auto& [limit, bytes] : shard_.recent_growth())
      holdings_[limit].recent_growth += bytes;
  }

  /// The limits that grow faster than the one in need, fastest first, and then that one. So a flood
  /// on one limit costs a slower one nothing.
  std::vector<LimitId> victims() {
    const std::size_t own_growth = holdings_.at(need_.limit).recent_growth;
    std::vector<LimitId> limits;
    LimitId largest = need_.limit;
    for (const auto& [limit, holding] : holdings_) {
      if (holding.recent_growth > own_growth) limits.push_back(limit);
      if (holding.bytes > holdings_.at(largest).bytes) largest = limit;
    }
    std::ranges::sort(limits, std::greater(),
                      [this](LimitId limit) { return holdings_.at(limit).recent_growth; });
    limits.push_back(need_.limit);

    // If an idle limit has filled the memory, the busy ones must still get enough to work with.
    std::size_t held_by_the_busy = 0;
    for (const auto& [limit, holding] : holdings_) {
      if (4 * holding.recent_growth >= holdings_.at(limits.front()).recent_growth)
        held_by_the_busy += holding.bytes;
    }
    if (held_by_the_busy < need_.max_bytes / 16) limits.insert(limits.begin(), largest);
    return limits;
  }

  void merge(LimitId limit) {
    std::uint64_t merged = 0;
    for (const std::size_t most : {256, 64, 16, 4}) {
      if (fits(need_.max_bytes / 16)) break;
      if (holdings_.at(limit).longest_log <= most) continue;
      shard_.for_each([&](Slot& slot) {
        if (slot.limit != limit || longest_log(slot.value) <= most) return;
        const std::size_t before = heap_bytes(slot.value);
        merge_logs(slot.value, most);
        shard_.note_change(slot, before);
        ++merged;
      });
    }
    if (merged > 0 && need_.pressure != nullptr)
      need_.pressure->note(Step::merged, limit, merged, now_);
  }

  template <class Chosen>
  void forget(Step step, const Chosen& is_chosen) {
    struct Candidate {
      std::uint16_t rank;
      Time expiry;
      StateId id;
    };
    if (fits()) return;
    std::vector<Candidate, PageAllocator<Candidate>> candidates;
    candidates.reserve(shard_.size());
    shard_.for_each([&](const Slot& slot) {
      if (is_chosen(slot) && slot.rank <= need_.highest_rank) {
        candidates.push_back({slot.rank, expires_at(slot.value), slot.id});
      }
    });
    const auto goes_later = [](const Candidate& a, const Candidate& b) {
      return std::tie(a.rank, a.expiry) > std::tie(b.rank, b.expiry);
    };
    std::ranges::make_heap(candidates, goes_later);

    // By limit: how many went, and when the last of them would have expired.
    std::map<LimitId, std::pair<std::uint64_t, Time>> lost;  // NOLINT(misc-const-correctness)
    // Half at most, where that is enough, so that a limit with little here keeps its heavy users.
    const std::size_t to_keep = candidates.size() / 2;
    for (std::size_t freed = 0; !candidates.empty(); candidates.pop_back()) {
      if (fits() && (freed >= need_.max_bytes / 16 || candidates.size() <= to_keep)) break;
      std::ranges::pop_heap(candidates, goes_later);
      const Slot& slot = *shard_.find(candidates.back().id);
      freed += bytes_of(slot);
      auto& [count, expiry] = lost[slot.limit];
      ++count;
      expiry = std::max(expiry, candidates.back().expiry);
      shard_.erase(candidates.back().id);
    }
    if (need_.pressure == nullptr) return;
    for (const auto& [limit, loss] : lost)
      need_.pressure->note(step, limit, loss.first, now_, loss.second);
  }

  Shard<Value>& shard_;
  const Need& need_;
  Time now_;
  absl::flat_hash_map<LimitId, Holding> holdings_;
  bool has_shadow_state_ = false;
};

/// Whether the shard can take the newcomers within its bytes, after making room if need be.
template <class Value>
bool make_room(Shard<Value>& shard, const Need& need, Time now) {
  const auto fits = [&] { return shard.bytes_with(need.newcomers) <= need.max_bytes; };
  if (shard.would_grow(need.newcomers) || !fits()) shard.sweep_if_due(now);
  // Only a load under a lower cap leaves a table too large by itself.
  if (shard.table_bytes() > need.max_bytes) shard.shrink_for(shard.size() + need.newcomers);
  if (fits()) return true;

  // A scan that found nothing is not repeated for each request of a flood. One that was kept to
  // what nobody would miss says nothing of the others.
  const LimitId asker = need.pressure != nullptr ? need.limit : ~need.limit;
  std::erase_if(shard.hopeless, [now](const auto& entry) { return entry.second <= now; });
  if (std::ranges::count(shard.hopeless, asker, &std::pair<LimitId, Time>::first) > 0) return false;
  if (Eviction(shard, need, now).run()) return true;
  shard.hopeless.emplace_back(asker, now + std::chrono::seconds(1));
  return false;
}

}  // namespace ratewell::memory
