#include "store/outage/reservations.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>

#include "model/reservation_charges.hpp"

namespace ratewell::outage {
namespace {

using Entry = ReservationLedger::Entry;
using Slot = Replicas::Slot;

// Another process may be writing the reservation back, which takes it up to two seconds.
constexpr int most_misses = 6;
constexpr std::chrono::milliseconds pause_after_a_miss(500);

Slots& held_here(const Replica& replica) { return std::get<Slots>(replica.local->share.admitted); }

ReservationLedger& ledger_of(Replica& replica, const Charge& slots, Replicas& replicas) {
  auto& ledger = replica.make_local(slots.demand.quota.algorithm).reservations;
  if (!ledger) ledger = std::make_unique<ReservationLedger>(slots, replicas.open_ledgers);
  return *ledger;
}

/// Frees the slots that this process holds for an entry. Returns whether it held any.
bool release_held(const Replica& replica, const Entry* entry, Time now) {
  return entry != nullptr && entry->change.copy && entry->change.operation == Operation::renew &&
         held_here(replica).release(entry->hold.holder_of(*entry->change.copy), now);
}

const Charge& slots_of(const Job& job) { return job.charge(job.size() - 2); }
const Hold& hold_of(const Job& job) { return *job.charge(job.size() - 1).hold; }

Slot* find(Replicas& replicas, const Charge& charge) {
  const StateId id = StateId::of(charge);
  return replicas.table.shard_of(id).find(id);
}

void remember(Replicas& replicas, Slot& record, const Reserved& reserved, Time now) {
  const std::size_t heap_bytes_before = heap_bytes(record.value);
  std::get<ReservationRecord>(record.value.known).set(reserved);
  record.value.seen_at = now;
  replicas.note_change(record, heap_bytes_before, now);
}

}  // namespace

/// One renewal or settlement, with its shards locked and room for a replica of its slots.
class Reservations::Amendment {
 public:
  Amendment(Reservations& owner, Job& job, bool may_have_run, Time now)
      : replicas_(owner.replicas_),
        job_(job),
        slots_(owner.replica_of(slots_of(job))),
        heap_bytes_before_(heap_bytes(slots_.value)),
        ledger_(ledger_of(slots_.value, slots_of(job), replicas_)),
        earlier_(ledger_.find(hold_of(job).id)),
        rate_(hold_of(job).has_rate ? find(replicas_, job.charge(0)) : nullptr),
        record_(find(replicas_, job.charges.back())),
        now_(now),
        entry_{job.charge(0).demand, hold_of(job)} {
    if (earlier_ != nullptr && earlier_->kept_until <= now) earlier_ = nullptr;
    entry_.is_only_here = earlier_ != nullptr && earlier_->is_only_here &&
                          earlier_->sender == nullptr && !may_have_run;
    // Redis has missed the renewals that have kept it open since.
    const bool was_kept_open = earlier_ != nullptr && now < earlier_->change.open_until;
    entry_.change = {job.operation, was_kept_open ? earlier_->change.as_of : now};
    if (earlier_ != nullptr) {
      entry_.change.may_be_duplicate = earlier_->change.may_be_duplicate;
      entry_.doubt = earlier_->doubt;
    }
    slots_.value.local->share.fraction =
        slots_.value.share_of(slots_of(job).demand, owner.fleet_.size(), now);
  }

  Amount run() {
    const Reserved* known =
        record_ != nullptr ? std::get<ReservationRecord>(record_->value.known).at(now_) : nullptr;
    const bool is_settled =
        (known != nullptr && known->is_settled) ||
        (earlier_ != nullptr && earlier_->change.operation == Operation::settle);
    job_.accepted = !is_settled;
    if (job_.accepted && job_.operation == Operation::settle) {
      known != nullptr ? settle(*known) : settle_unknown();
    } else if (job_.accepted && known != nullptr && now_ < known->ends_at) {
      renew(*known);
    } else if (job_.accepted) {
      job_.accepted = known == nullptr;
      // Even one that has expired here may have been renewed through another process.
      if (earlier_ == nullptr || !earlier_->change.copy) renew_unknown();
    }
    replicas_.note_change(slots_, heap_bytes_before_, now_);
    return to_charge_;
  }

 private:
  void renew(Reserved reserved) {
    release(reserved);
    reserved.ttl = ttl_or(reserved.ttl);
    entry_.change.open_until = reserved.ends_at = now_ + reserved.ttl;
    entry_.change.copy = reserved;
    held_here(slots_.value).hold(entry_.hold.holder_of(reserved), now_);
    remember(replicas_, *record_, reserved, now_);
    keep_until(reserved.forgotten_at());
  }

  void renew_unknown() {
    entry_.change.open_until = now_ + ttl_or(default_ttl);
    keep_until(entry_.change.open_until + ttl_or(default_ttl));
  }

  void settle(Reserved reserved) {
    const bool is_open = now_ < reserved.ends_at;
    if (is_open) release(reserved);
    entry_.change.copy = reserved;
    const Amount excess = entry_.hold.excess(entry_.demand.cost, reserved);
    if (excess > 0 || (excess < 0 && is_open)) correct(excess, reserved);
    keep_until(std::max(std::max(now_, reserved.ends_at) + reserved.ttl, entry_.excess_ends_at));
    // All that Redis would learn from such a one is that the id has been used.
    if (entry_.is_only_here && ledger_.size() > Slots::most_open) ledger_.erase(entry_.hold.id);
    reserved.is_settled = true;
    reserved.ends_at = now_;
    remember(replicas_, *record_, reserved, now_);
  }

  void settle_unknown() {
    entry_.is_only_here = false;
    note_end_of_excess(entry_.demand.cost);
    keep_until(now_ + (2 * ttl_or(max_ttl)));
  }

  [[nodiscard]] Micros ttl_or(Micros otherwise) const {
    return entry_.hold.ttl > Micros::zero() ? entry_.hold.ttl : otherwise;
  }

  void keep_until(Time time) {
    entry_.kept_until = time;
    entry_.serial = slots_.value.local->last_id = ++replicas_.last_id;
    ledger_.put(entry_, now_);
  }

  /// The slots of one that was made through Redis pass to this process's share.
  void release(const Reserved& reserved) {
    if (release_held(slots_.value, earlier_, now_)) return;
    const Amount weight = entry_.hold.holder_of(reserved).weight;
    std::get<Slots>(slots_.value.known).release_unnamed(weight);
    const Amount capacity = std::max<Amount>(slots_of(job_).demand.quota.capacity, 1);
    slots_.value.local->share.fraction +=
        static_cast<double>(weight) / static_cast<double>(capacity);
  }

  void correct(Amount excess, const Reserved& reserved) {
    entry_.is_only_here =
        entry_.is_only_here && (excess > 0 || take_off_the_ledger(-excess, reserved.receipt));
    if (entry_.is_only_here) {
      entry_.change.copy = reserved;
      entry_.change.copy->estimate += excess;
      to_charge_ = std::max<Amount>(excess, 0);
      return;
    }
    // Redis will correct it, and until then the copy of its state does.
    note_end_of_excess(excess);
    if (rate_ == nullptr || (excess < 0 && reserved.receipt.is_local)) return;
    const std::size_t heap_bytes_before = heap_bytes(rate_->value);
    const Correction correction = Correction::of(excess, entry_.demand.quota, reserved);
    if (correction.apply_to(rate_->value.known, now_))
      rate_->value.count_own(correction.operation, correction.demand, now_);
    replicas_.note_change(*rate_, heap_bytes_before, now_);
  }

  /// False if that use is no longer there alone.
  bool take_off_the_ledger(Amount amount, const Receipt& receipt) {
    Ledger* ledger = rate_ != nullptr ? rate_->value.ledger() : nullptr;
    Ledger::Entry* use = ledger != nullptr ? ledger->find(receipt.ledger_id) : nullptr;
    if (use == nullptr || use->fate != Ledger::Fate::unsent) return false;
    Replica& replica = rate_->value;
    const Quota& quota = entry_.demand.quota;
    if (quota.is_bucket() && replica.local->last_id != receipt.ledger_id) {
      const Micros since = std::max(now_ - receipt.charged_at, Micros::zero());
      const Wide refill = ceil_div(Wide(since.count()) * quota.refill(), quota.period.count());
      amount -= static_cast<Amount>(std::min<Wide>(refill, amount));
    }
    const std::size_t heap_bytes_before = heap_bytes(replica);
    const Demand given_back{quota, ledger->reduce(*use, amount)};
    if (replica.local->share.fraction > 0) replica.local->share.undo(given_back, receipt, now_);
    replica.count_own(Operation::undo, given_back, now_);
    replicas_.note_change(*rate_, heap_bytes_before, now_);
    return true;
  }

  /// As if it were charged now.
  void note_end_of_excess(Amount excess) {
    if (!entry_.hold.has_rate || entry_.hold.keeps_estimate || excess <= 0) return;
    const Quota& quota = entry_.demand.quota;
    State view = rate_ != nullptr ? rate_->value.view(now_) : unused_state(quota.algorithm);
    if (Correction{Operation::charge, {quota, excess}}.apply_to(view, now_))
      entry_.excess_ends_at = expires_at(view);
  }

  Replicas& replicas_;
  Job& job_;
  Slot& slots_;
  std::size_t heap_bytes_before_;
  ReservationLedger& ledger_;
  // Each of these is null if there is none.
  const Entry* earlier_;
  Slot* rate_;
  Slot* record_;
  Time now_;
  Entry entry_;
  Amount to_charge_ = 0;
};

Slot& Reservations::replica_of(const Charge& charge) {
  const StateId id = StateId::of(charge);
  Replicas::Table::Shard& shard = replicas_.table.shard_of(id);
  if (Slot* slot = shard.find(id)) return *slot;
  return shard.insert(id, memory::limit_id_of(charge),
                      {unused_state(charge.demand.quota.algorithm)});
}

LedgerRef Reservations::open(const Job& job, std::size_t record, bool may_have_run, Time now) {
  const Demand& demand = job.charge(first_of_reservation(job, record)).demand;
  const Hold& hold = *job.charge(record).hold;
  const Reserved reserved{now + hold.ttl, hold.ttl, demand.cost,
                          hold.has_rate ? job.readings[record - 2].receipt : Receipt{now}};
  remember(replicas_, replica_of(job.charge(record)), reserved, now);

  Slot& slots = replica_of(job.charge(record - 1));
  const std::size_t heap_bytes_before = heap_bytes(slots.value);
  ReservationLedger& ledger = ledger_of(slots.value, job.charge(record - 1), replicas_);
  slots.value.local->last_id = ++replicas_.last_id;
  ledger.put({.demand = demand,
              .hold = hold,
              .change = {Operation::renew, now, reserved.ends_at, reserved,
                         hold.has_rate && !may_have_run},
              .kept_until = reserved.forgotten_at(),
              .is_only_here = !may_have_run,
              .doubt = may_have_run ? slots.value.local->last_id : 0,
              .serial = slots.value.local->last_id},
             now);
  held_here(slots.value).hold(hold.holder_of(reserved), now);
  replicas_.note_change(slots, heap_bytes_before, now);
  return {slots.id, slots.value.local->last_id};
}

bool Reservations::withdraw(const Job& job) {
  bool was_only_here = false;
  change_entry(job, [&](const Replica& replica, const Entry& entry, Time now) {
    was_only_here = entry.is_only_here && entry.sender == nullptr;
    release_held(replica, &entry, now);
    replica.reservations()->erase(entry.hold.id);
  });
  const StateId id = StateId::of(job.charges.back());
  Replicas::Table::Shard& shard = replicas_.table.shard_of(id);
  const std::scoped_lock lock(shard.mutex);
  if (shard.find(id) != nullptr) shard.erase(id);
  return was_only_here;
}

Amount Reservations::amend(Job& job, bool may_have_run) {
  absl::InlinedVector<Replicas::Table::Shard*, 4> shards;
  for (const Charge& charge : job.charges)
    shards.push_back(&replicas_.table.shard_of(StateId::of(charge)));
  Replicas::Table::Shard& shard = *shards[job.size() - 2];
  const auto locks = Replicas::Table::lock(std::move(shards));
  const Time now = replicas_.clock.now();

  // One that is in the ledger takes no more room.
  const Slot* slot = find(replicas_, slots_of(job));
  ReservationLedger* ledger = slot != nullptr ? slot->value.reservations() : nullptr;
  const bool has_room = (ledger != nullptr && ledger->find(hold_of(job).id) != nullptr) ||
                        replicas_.table.reserve(shard, slots_of(job), now);
  shard.reserved = 0;
  if (has_room) return Amendment(*this, job, may_have_run, now).run();
  job.accepted = false;
  job.failure = {Cause::store_full,
                 "Redis is failing, and memory has no room for the ledger; raise --max-memory"};
  return 0;
}

template <class Change>
void Reservations::change_entry(const Job& job, const Change& change) {
  const StateId id = StateId::of(slots_of(job));
  Replicas::Table::Shard& shard = replicas_.table.shard_of(id);
  const std::scoped_lock lock(shard.mutex);
  Slot* slot = shard.find(id);
  ReservationLedger* ledger = slot != nullptr ? slot->value.reservations() : nullptr;
  Entry* entry = ledger != nullptr ? ledger->find(hold_of(job).id) : nullptr;
  if (entry == nullptr) return;
  const Time now = replicas_.clock.now();
  const std::size_t heap_bytes_before = heap_bytes(slot->value);
  change(slot->value, *entry, now);
  replicas_.note_change(*slot, heap_bytes_before, now);
}

void Reservations::on_arrived(const Job& job) {
  change_entry(job, [&](const Replica& replica, Entry& entry, Time now) {
    const std::uint64_t serial = job.receipts[0].ledger_id;
    entry.is_only_here = entry.change.may_be_duplicate = false;
    if (entry.sent_serial == serial) entry.sender = nullptr;
    if (entry.serial != serial) return;
    const bool is_miss =
        !job.failure && !job.accepted && job.readings.back().phase == ReservationPhase::unknown;
    if (is_miss && ++entry.misses < most_misses) {
      entry.due_at = now + pause_after_a_miss;
      return;
    }
    release_held(replica, &entry, now);
    replica.reservations()->erase(entry.hold.id);
  });
}

void Reservations::on_unsent(const Job& job, bool may_have_run) {
  change_entry(job, [&](const Replica& /*replica*/, Entry& entry, Time /*now*/) {
    if (entry.sent_serial == job.receipts[0].ledger_id) entry.sender = nullptr;
    if (!may_have_run) return;
    entry.is_only_here = entry.change.may_be_duplicate = false;
    // If Redis has run it and forgets so, the copy must not give the same back again.
    std::optional<Reserved>& copy = entry.change.copy;
    if (copy && hold_of(job).deferred->operation == Operation::settle)
      copy->estimate += std::min<Amount>(entry.hold.excess(entry.demand.cost, *copy), 0);
  });
}

}  // namespace ratewell::outage
