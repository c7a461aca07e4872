#include "store/outage/ledger.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace ratewell::outage {
namespace {

// Each entry is a job for Redis when it returns, so there are few.
constexpr std::size_t most_entries = 24;
constexpr std::size_t entries_after_merging = 17;

bool are_unsent(const Ledger::Entry& a, const Ledger::Entry& b) {
  return a.fate == Ledger::Fate::unsent && b.fate == Ledger::Fate::unsent;
}

void join(Ledger::Entry& earlier, const Ledger::Entry& later, const Quota& quota) {
  earlier.id = later.id;
  // A lockout's entry holds its step, which replaces the one before.
  earlier.amount =
      quota.is_lockout() ? later.amount : std::min(earlier.amount + later.amount, max_used);
  earlier.ends_at = std::max(earlier.ends_at, later.ends_at);
}

}  // namespace

Ledger::Ledger(const Charge& charge, std::atomic<std::int64_t>& open_ledgers)
    : limit(charge.limit),
      subject(charge.subject),
      quota(charge.demand.quota),
      open_ledgers_(open_ledgers) {
  ++open_ledgers_;
}

void Ledger::add(const Entry& entry) {
  if (!entries.empty() && are_unsent(entries.back(), entry) &&
      entries.back().ends_at == entry.ends_at) {
    return join(entries.back(), entry, quota);
  }
  entries.push_back(entry);
  if (entries.size() > most_entries) merge_down_to(entries_after_merging);
}

void Ledger::add_to(State& state, Time now) const {
  visit_algorithm(state, [&](auto& held) {
    for (const Entry& entry : entries) held.write_back(entry.amount, entry.ends_at, quota, now);
  });
}

void Ledger::queue_behind(Bucket known, Time now) {
  for (Entry& entry : entries) {
    known.write_back(entry.amount, entry.ends_at, quota, now);
    entry.ends_at = std::max(entry.ends_at, known.full_at);
  }
}

Ledger::Entry* Ledger::find(std::uint64_t id) {
  const auto found = std::ranges::lower_bound(entries, id, {}, &Entry::id);
  return found != entries.end() && found->first_id <= id ? &*found : nullptr;
}

Amount Ledger::reduce(Entry& entry, Amount amount) const {
  amount = std::min(amount, entry.amount);
  entry.amount -= amount;
  if (quota.is_bucket()) {
    entry.ends_at -= micros(std::min<Wide>(
        floor_div(Wide(amount) * quota.period.count(), quota.refill()), max_debt_time.count()));
  }
  return amount;
}

Amount Ledger::refund(Amount amount) {
  Amount refunded = 0;
  for (Entry& entry : std::views::reverse(entries)) {
    if (entry.fate == Fate::unsent) refunded += reduce(entry, amount - refunded);
  }
  return refunded;
}

void Ledger::prune(Time now) {
  std::erase_if(entries,
                [now](const Entry& entry) { return entry.amount == 0 || entry.ends_at <= now; });
}

void Ledger::merge_down_to(std::size_t most) {
  if (entries.size() <= most) return;
  const auto [first, last] = std::ranges::minmax(entries, {}, &Entry::ends_at);
  const Micros width = merging_width(last.ends_at - first.ends_at, most);
  std::vector<Entry> merged;
  for (const Entry& entry : entries) {
    if (!merged.empty() && are_unsent(merged.back(), entry) &&
        round_down(merged.back().ends_at, width) >= round_down(entry.ends_at, width)) {
      join(merged.back(), entry, quota);
    } else {
      merged.push_back(entry);
    }
  }
  entries = std::move(merged);
}

Time Ledger::expires_at() const {
  return entries.empty() ? Time{} : std::ranges::max(entries, {}, &Entry::ends_at).ends_at;
}

std::size_t Ledger::heap_bytes() const {
  constexpr std::size_t allocator_overhead = 48;
  return sizeof(Ledger) + limit.size() + (entries.capacity() * sizeof(Entry)) + allocator_overhead;
}

}  // namespace ratewell::outage
