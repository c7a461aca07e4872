#include "store/outage/replicas.hpp"

#include <algorithm>
#include <limits>

namespace ratewell::outage {
namespace {

using Fate = Ledger::Fate;

/// Added to a subject's rank, so that one with a ledger is forgotten after all that have none.
constexpr std::uint16_t ledger_rank = memory::full_rank + 1;
/// For how long Redis may answer others before a late reply is given up for lost.
constexpr std::chrono::seconds longest_doubt(1);
/// A Redis that wakes answers its connections in any order.
constexpr std::chrono::milliseconds last_chance(250);

bool is_reply_lost(Ledger::Entry& entry, Time last_reply_at, Time now) {
  if (last_reply_at < entry.doubted_at + longest_doubt) return false;
  if (entry.given_up_at == Time{}) entry.given_up_at = now + last_chance;
  return now >= entry.given_up_at;
}

void confirm(Replica& replica, Ledger::Entry& entry) {
  replica.local->confirmed_id = std::max(replica.local->confirmed_id, entry.id);
  entry.amount = 0;
}

}  // namespace

Replicas::Replicas(const Options& options)
    : clock(options.clock ? options.clock : std::make_shared<SteadyClock>()),
      table(options.max_memory, options.log, [this] { return clock.now(); }),
      has_work_(table.shards().size()) {}

bool Replicas::learn(Job& job, std::size_t i, State& state, Time ran_at,
                     std::uint64_t id_at_sending) {
  const Charge& charge = job.charge(i);
  const Quota& quota = charge.demand.quota;
  const StateId id = StateId::of(charge);
  Table::Shard& shard = table.shard_of(id);
  const std::scoped_lock lock(shard.mutex);
  Slot* slot = shard.find(id);
  if (slot == nullptr && expires_at(state) > ran_at)
    slot = insert_if_room(shard, id, charge, ran_at);
  if (slot == nullptr) return true;

  Replica& replica = slot->value;
  const std::size_t heap_bytes_before = heap_bytes(replica);
  replica.learn(job.operation, job.accepted, job.account(i, state), ran_at);
  if (job.accepted) replica.count_own(job.operation, charge.demand, ran_at);

  bool holds = true;
  if (job.operation == Operation::write_back) {
    Ledger* ledger = replica.ledger();
    if (auto* entry = ledger != nullptr ? ledger->find(job.receipts[i].ledger_id) : nullptr)
      confirm(replica, *entry);
  } else if (replica.local) {
    // The outage is over for this subject, and the next fixes its share afresh.
    replica.local->share.fraction = 0;
    if (job.accepted && job.operation == Operation::check &&
        (replica.has_unheard() || replica.local->last_id > id_at_sending)) {
      const State whole = replica.view(ran_at);
      holds = used(whole, quota, ran_at) <= quota.capacity;
      if (!holds) job.readings[i] = read(job.operation, false, charge.demand, whole, ran_at);
    }
  }
  if (job.operation != Operation::write_back)
    note_standing(*slot, charge, job.readings[i].remaining);
  note_change(*slot, heap_bytes_before, ran_at);
  table.keep_within_bounds(shard, id, charge, ran_at);
  return holds;
}

/// While Redis is well, replicas keep to half of the memory, and the rest is for an outage. Those
/// that make way for others meanwhile are no loss to report: Redis has them.
Replicas::Slot* Replicas::insert_if_room(Table::Shard& shard, const StateId& id,
                                         const Charge& charge, Time now) {
  const memory::LimitId limit = memory::limit_id_of(charge);
  const std::size_t most_bytes = table.shard_bytes() / (open_ledgers > 0 ? 1 : 2);
  if (!make_room(shard, {limit, charge.is_shadow, 1, most_bytes, nullptr, memory::full_rank}, now))
    return nullptr;
  return &shard.insert(id, limit, {unused_state(charge.demand.quota.algorithm)});
}

bool Replicas::claim(const StateId& id, const void* sender, std::vector<WriteBack>& claimed) {
  Table::Shard& shard = table.shard_of(id);
  const std::scoped_lock lock(shard.mutex);
  Slot* slot = shard.find(id);
  if (slot == nullptr || !slot->value.has_unheard()) return true;
  const ReservationLedger* reservations = slot->value.reservations();
  const bool is_busy =
      reservations != nullptr
          ? reservations->has_other_sender(sender)
          : std::ranges::any_of(slot->value.ledger()->entries, [sender](const auto& entry) {
              return entry.fate == Fate::sending && entry.sender != sender;
            });
  if (!is_busy) claim_from(*slot, sender, std::numeric_limits<std::size_t>::max(), claimed);
  return !is_busy;
}

std::vector<WriteBack> Replicas::claim_any(const void* sender, std::size_t most,
                                           absl::FunctionRef<bool(const Digest&)> is_reachable) {
  // Keeps one search near a millisecond.
  constexpr std::size_t most_slots_seen = 50'000;
  std::vector<WriteBack> claimed;
  std::size_t seen = 0;
  for (std::size_t left = has_work_.size();
       left > 0 && claimed.size() < most && seen < most_slots_seen; --left) {
    const std::size_t index = next_shard_++ % has_work_.size();
    if (!has_work_[index]) continue;
    Table::Shard& shard = table.shards()[index];
    const std::scoped_lock lock(shard.mutex);
    bool has_more = false;
    shard.for_each([&](Slot& slot) {
      if (slot.rank < ledger_rank) return;
      const Ledger* ledger = slot.value.ledger();
      const Digest& subject =
          ledger != nullptr ? ledger->subject : slot.value.reservations()->subject;
      const bool is_left = claimed.size() >= most || !is_reachable(subject) ||
                           claim_from(slot, sender, most, claimed);
      has_more = has_more || is_left;
    });
    has_work_[index] = has_more;
    seen += shard.size();
  }
  // Oldest first, and not in the table's order, which differs from run to run.
  std::ranges::sort(claimed, {}, [](const WriteBack& entry) { return entry.receipt.ledger_id; });
  return claimed;
}

bool Replicas::claim_from(Slot& slot, const void* sender, std::size_t most,
                          std::vector<WriteBack>& claimed) {
  const Time now = clock.now();
  const std::size_t heap_bytes_before = heap_bytes(slot.value);
  if (ReservationLedger* reservations = slot.value.reservations()) {
    const bool has_more = reservations->claim(sender, most, now, claimed);
    note_change(slot, heap_bytes_before, now);
    return has_more;
  }
  Ledger& ledger = *slot.value.ledger();
  ledger.prune(now);
  bool has_doubts = false;
  for (Ledger::Entry& entry : ledger.entries) {
    if (entry.fate == Fate::doubtful && !is_reply_lost(entry, clock.last_reply_at(), now)) {
      has_doubts = true;
    } else if (entry.fate != Fate::sending) {
      entry.fate = Fate::sending;
      entry.sender = sender;
      claimed.push_back({ledger.limit,
                         ledger.subject,
                         {ledger.quota, entry.amount},
                         {.mark = entry.ends_at, .ledger_id = entry.id}});
    }
  }
  note_change(slot, heap_bytes_before, now);
  return has_doubts;
}

void Replicas::settle(const LedgerRef& use, Fate fate, Outcome outcome) {
  Table::Shard& shard = table.shard_of(use.state);
  const std::scoped_lock lock(shard.mutex);
  Slot* slot = shard.find(use.state);
  if (slot != nullptr && slot->value.reservations() != nullptr)
    return slot->value.reservations()->settle_doubt(use.id, outcome == Outcome::has_run);
  Ledger* ledger = slot != nullptr ? slot->value.ledger() : nullptr;
  Ledger::Entry* entry = ledger != nullptr ? ledger->find(use.id) : nullptr;
  if (entry == nullptr || entry->fate != fate) return;

  const Time now = clock.now();
  const std::size_t heap_bytes_before = heap_bytes(slot->value);
  entry->fate = outcome == Outcome::may_have_run ? Fate::doubtful : Fate::unsent;
  entry->doubted_at = now;
  entry->given_up_at = {};
  if (outcome == Outcome::has_run) {
    visit_algorithm(slot->value.known, [&](auto& held) {
      held.write_back(entry->amount, entry->ends_at, ledger->quota, now);
    });
    slot->value.seen_at = std::max(slot->value.seen_at, now);
    confirm(slot->value, *entry);
  }
  if (outcome == Outcome::never_will) entry->amount = 0;
  note_change(*slot, heap_bytes_before, now);
}

void Replicas::note_change(Slot& slot, std::size_t heap_bytes_before, Time now) {
  Table::Shard& shard = table.shard_of(slot.id);
  slot.value.prune(now);
  slot.rank %= ledger_rank;
  if (slot.value.has_unheard()) {
    if (const auto* bucket = std::get_if<Bucket>(&slot.value.known))
      slot.value.ledger()->queue_behind(*bucket, now);
    slot.rank += ledger_rank;
    has_work_[&shard - table.shards().data()] = true;
  }
  shard.note_change(slot, heap_bytes_before);
}

void Replicas::note_standing(Slot& slot, const Charge& charge, Amount remaining) {
  slot.note_standing(charge, remaining);
  if (slot.value.has_unheard()) slot.rank += ledger_rank;
}

}  // namespace ratewell::outage
