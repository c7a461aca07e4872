#include "store/outage/reservation_ledger.hpp"

#include <algorithm>

namespace ratewell::outage {

ReservationLedger::ReservationLedger(const Charge& charge, std::atomic<std::int64_t>& open_ledgers)
    : limit(charge.limit), subject(charge.subject), open_ledgers_(open_ledgers) {
  ++open_ledgers_;
}

ReservationLedger::Entry* ReservationLedger::find(std::uint64_t id) {
  const auto found = entries_.find(id);
  return found != entries_.end() ? &found->second : nullptr;
}

void ReservationLedger::put(Entry entry, Time now) {
  if (entries_.size() > 2 * pruned_to_) prune(now);
  Entry& place = entries_[entry.hold.id];
  entry.sender = place.sender;
  entry.sent_serial = place.sent_serial;
  place = entry;
  expires_at_ = std::max(expires_at_, entry.kept_until);
}

void ReservationLedger::settle_doubt(std::uint64_t serial, bool has_run) {
  for (auto& [id, entry] : entries_) {
    if (entry.doubt != serial) continue;
    entry.doubt = 0;
    entry.change.may_be_duplicate = !has_run && entry.hold.has_rate;
  }
}

bool ReservationLedger::has_other_sender(const void* sender) const {
  return std::ranges::any_of(entries_, [sender](const auto& each) {
    return each.second.sender != nullptr && each.second.sender != sender;
  });
}

bool ReservationLedger::claim(const void* sender, std::size_t most, Time now,
                              std::vector<WriteBack>& claimed) {
  prune(now);
  if (has_other_sender(sender)) return true;
  bool has_more = false;
  for (auto& [id, entry] : entries_) {
    if (entry.sender != nullptr && entry.sent_serial == entry.serial) continue;
    if (now < entry.due_at || claimed.size() >= most) {
      has_more = true;
      continue;
    }
    // The call before it may undo the duplicate, which must happen only once.
    if (entry.sender != nullptr) entry.change.may_be_duplicate = false;
    entry.doubt = 0;
    entry.sender = sender;
    entry.sent_serial = entry.serial;
    claimed.push_back({limit,
                       subject,
                       entry.demand,
                       {.mark = entry.excess_ends_at, .ledger_id = entry.serial},
                       entry.hold,
                       entry.change});
  }
  return has_more;
}

std::size_t ReservationLedger::heap_bytes() const {
  constexpr std::size_t node_overhead = 56;
  return sizeof(ReservationLedger) + limit.size() + (size() * (sizeof(Entry) + node_overhead));
}

void ReservationLedger::prune(Time now) {
  std::erase_if(entries_, [now](const auto& each) { return each.second.kept_until <= now; });
  pruned_to_ = entries_.size();
}

}  // namespace ratewell::outage
