#include "algorithms/sliding_log.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

namespace ratewell {

Micros merging_width(Micros span, std::size_t cells) {
  if (cells < 2) return Micros::max();
  const auto least =
      ceil_div(std::max(span, Micros(1)).count(), static_cast<std::int64_t>(cells) - 1);
  return micros(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

Micros SlidingLog::granularity(const Quota& quota) {
  return micros(quota.count > exact_up_to ? ceil_div(quota.period.count(), exact_up_to) : 1);
}

Amount SlidingLog::used(const Quota& /*quota*/, Time now) const {
  const auto live = std::ranges::upper_bound(entries_, now, {}, &Entry::expiry);
  return total() - (live == entries_.begin() ? 0 : std::prev(live)->total);
}

Time SlidingLog::falls_to(Amount level, const Quota& /*quota*/, Time now) const {
  if (total() <= level) return now;
  return std::max(now,
                  std::ranges::lower_bound(entries_, total() - level, {}, &Entry::total)->expiry);
}

Time SlidingLog::expires_at() const { return entries_.empty() ? Time{} : entries_.back().expiry; }

void SlidingLog::take(Amount cost, const Quota& quota, Time now) {
  retire_expired(now);
  const Time expiry = round_up(now + quota.period, granularity(quota));
  // With nothing available the newest entry is extended, so that debt cannot grow the log.
  if (!entries_.empty() && total() >= quota.count && used(quota, now) >= quota.count) {
    entries_.back().expiry = std::max(entries_.back().expiry, expiry);
  }
  append(cost, expiry);
}

void SlidingLog::refund(Amount cost, const Quota& /*quota*/, Time now) {
  drop_expired(now);
  const Amount kept = total() - cost;
  if (kept <= 0) {
    *this = {};
    return;
  }
  const auto newest = std::ranges::lower_bound(entries_, kept, {}, &Entry::total);
  newest->total = kept;
  entries_.erase(std::next(newest), entries_.end());
}

void SlidingLog::undo(Amount cost, const Receipt& receipt, const Quota& /*quota*/, Time now) {
  drop_expired(now);
  // An entry that has been extended or merged is in the next.
  const auto own = std::ranges::lower_bound(entries_, receipt.mark, {}, &Entry::expiry);
  if (receipt.mark <= now || own == entries_.end()) return;
  const Amount held = own->total - (own == entries_.begin() ? 0 : std::prev(own)->total);
  for (auto entry = own; entry != entries_.end(); ++entry) entry->total -= std::min(cost, held);
  if (cost >= held) entries_.erase(own);
}

void SlidingLog::write_back(Amount cost, Time ends_at, const Quota& quota, Time now) {
  drop_expired(now);
  const Time expiry = std::min(ends_at, round_up(now + quota.period, granularity(quota)));
  cost = std::min(cost, max_used - total());
  if (expiry <= now || cost <= 0) return;
  auto entry = std::ranges::lower_bound(entries_, expiry, {}, &Entry::expiry);
  if (entry == entries_.end() || entry->expiry != expiry) {
    entry =
        entries_.insert(entry, {expiry, entry == entries_.begin() ? 0 : std::prev(entry)->total});
  }
  for (; entry != entries_.end(); ++entry) entry->total += cost;
}

void SlidingLog::correct_to(Amount amount, Time expiry, Time now) {
  drop_expired(now);
  const Amount surplus = total() - amount;
  if (surplus < 0) return append(-surplus, expiry);
  if (surplus == 0) return;
  entries_.erase(entries_.begin(), std::ranges::upper_bound(entries_, surplus, {}, &Entry::total));
  for (Entry& entry : entries_) entry.total -= surplus;
}

void SlidingLog::append(Amount amount, Time expiry) {
  if (entries_.empty() || expiry > entries_.back().expiry) entries_.push_back({expiry, total()});
  entries_.back().total += amount;
}

void SlidingLog::merge_down_to(std::size_t most) {
  drop_expired(retired);
  if (entries_.size() > most) {
    const Micros width = merging_width(entries_.back().expiry - entries_.front().expiry, most);
    const auto cell_of = [width](const Entry& entry) { return round_down(entry.expiry, width); };
    // Backwards, which keeps the last of each cell. Its total includes the others.
    const auto spare = std::ranges::unique(entries_.rbegin(), entries_.rend(), {}, cell_of);
    entries_.erase(entries_.begin(), spare.begin().base());
  }
  entries_.shrink_to_fit();
}

void SlidingLog::merge_newest_within(Micros width) {
  if (entries_.size() < 2) return;
  const auto before = std::prev(entries_.end(), 2);
  if (round_down(before->expiry, width) == round_down(entries_.back().expiry, width))
    entries_.erase(before);
}

std::size_t SlidingLog::size() const {
  return entries_.end() - std::ranges::upper_bound(entries_, retired, {}, &Entry::expiry);
}

std::size_t SlidingLog::heap_bytes() const {
  constexpr std::size_t allocator_overhead = 16;
  if (entries_.capacity() == 0) return 0;
  return (entries_.capacity() * sizeof(Entry)) + allocator_overhead;
}

// Dropping rewrites the log, so a long one waits until it can drop several, or would have to grow.
void SlidingLog::retire_expired(Time now) {
  constexpr std::size_t entries_for_each_dropped = 32;
  if (entries_.empty() || entries_.front().expiry > now) return;
  const std::size_t due = entries_.size() / entries_for_each_dropped;
  if (entries_.size() == entries_.capacity() || entries_[due].expiry <= now)
    return drop_expired(now);
  for (auto entry = entries_.begin(); entry->expiry <= now; ++entry) entry->expiry = retired;
}

void SlidingLog::drop_expired(Time now) {
  if (entries_.empty() || entries_.front().expiry > now) return;
  const auto live = std::ranges::upper_bound(entries_, now, {}, &Entry::expiry);
  const Amount expired = std::prev(live)->total;
  entries_.erase(entries_.begin(), live);
  for (Entry& entry : entries_) entry.total -= expired;
}

}  // namespace ratewell
