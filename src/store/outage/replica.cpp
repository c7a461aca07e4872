#include "store/outage/replica.hpp"

#include <algorithm>
#include <utility>

namespace ratewell::outage {
namespace {

// An entry then ends at most an eighth of the period late.
constexpr std::size_t most_log_entries = 24;
constexpr std::size_t log_entries_after_merging = 17;
constexpr std::size_t cells_in_a_period = 128;

}  // namespace

State Replica::view(Time now) const {
  State state = known;
  if (const Ledger* unheard = ledger()) unheard->add_to(state, now);
  if (reservations() != nullptr)
    std::get<Slots>(state).add_unnamed(std::get<Slots>(local->share.admitted).totals(now), now);
  return state;
}

double Replica::share_of(const Demand& demand, std::int64_t fleet_size, Time now) const {
  if (!is_shared_out(demand.quota)) return 1;
  if (local && local->share.fraction > 0) return local->share.fraction;
  if (demand.quota.is_concurrent()) return 1 / static_cast<double>(fleet_size);
  const Quota& quota = demand.quota;
  const Amount total = used(view(now), quota, now);
  Amount served = own.used(quota, now);
  // The counter is an estimate, and hears of no refund through another process.
  if (quota.algorithm == Algorithm::sliding_log) served = std::min(served, total);
  // What came out of the burst is no part of the rate.
  if (quota.is_bucket()) served = std::max<Amount>(served - total, 0);
  // The estimate may be a request short, which only a subject that keeps to this process would
  // feel.
  if (2 * served > quota.count) served += demand.cost;
  const auto whole = static_cast<double>(std::max({quota.count, total, Amount{1}}));
  return std::min((1 / static_cast<double>(fleet_size)) + (static_cast<double>(served) / whole),
                  1.0);
}

void Replica::learn(Operation operation, bool accepted, const Account& account, Time ran_at) {
  const Quota& quota = account.demand->quota;
  const State& state = *account.state;
  // A copy of a log is built up from reply to reply, since a summary does not say when each use
  // ends.
  auto* log = std::get_if<SlidingLog>(&known);
  // Another thread may have brought a later reply first.
  const bool is_stale = ran_at < seen_at;
  const bool is_unclear = is_ambiguous(account.receipt);
  if (accepted && (log != nullptr || is_stale || is_unclear))
    change(operation, {account.demand, &known, account.receipt}, ran_at);
  seen_at = std::max(seen_at, ran_at);

  // Of two states in no known order, the fuller is the safer.
  const bool is_taken =
      !is_unclear && (!is_stale || used(state, quota, ran_at) > used(known, quota, ran_at));
  if (log == nullptr) {
    if (is_taken) known = state;
    return;
  }
  if (is_taken) log->correct_to(used(state, quota, ran_at), expires_at(state), ran_at);
  // A log that will be merged in the end is cheaper to keep short from the start.
  if (std::cmp_greater(quota.count, most_log_entries))
    log->merge_newest_within(merging_width(quota.period, cells_in_a_period));
  if (log->size() > most_log_entries) log->merge_down_to(log_entries_after_merging);
}

bool Replica::is_ambiguous(const Receipt* receipt) const {
  Ledger* unheard = ledger();
  if (unheard == nullptr) return false;
  // What the same loop sent after this write-back has not run yet.
  const Ledger::Entry* answered = receipt != nullptr ? unheard->find(receipt->ledger_id) : nullptr;
  return std::ranges::any_of(unheard->entries, [answered](const Ledger::Entry& entry) {
    return entry.fate == Ledger::Fate::doubtful ||
           (entry.fate == Ledger::Fate::sending &&
            (answered == nullptr || entry.sender != answered->sender));
  });
}

void Replica::count_own(Operation operation, const Demand& demand, Time now) {
  if (operation == Operation::reset) own = {};
  if (demand.cost == 0 || demand.quota.is_lockout() || demand.quota.tracks_reservations()) return;
  if (takes(operation)) own.take(std::min(demand.cost, max_used - own.current), demand.quota, now);
  if (operation == Operation::refund || operation == Operation::undo)
    own.refund(demand.cost, demand.quota, now);
}

// NOLINTNEXTLINE(readability-make-member-function-const): the ledger is a part of it
void Replica::prune(Time now) {
  if (!local) return;
  if (local->ledger) local->ledger->prune(now);
  if (local->ledger && local->ledger->entries.empty()) local->ledger.reset();
  if (local->reservations && local->reservations->size() == 0) {
    local->reservations.reset();
    local->share.admitted = Slots();
  }
}

Time expires_at(const Replica& replica) {
  const Time time = std::max(expires_at(replica.known), replica.own.expires_at());
  if (!replica.local) return time;
  const Ledger* ledger = replica.ledger();
  return std::max(
      {time, expires_at(replica.local->share.admitted),
       ledger != nullptr ? ledger->expires_at() : Time{},
       replica.reservations() != nullptr ? replica.reservations()->expires_at() : Time{}});
}

std::size_t heap_bytes(const Replica& replica) {
  constexpr std::size_t allocator_overhead = 16;
  std::size_t bytes = heap_bytes(replica.known);
  if (replica.local) {
    bytes +=
        sizeof(Replica::Local) + allocator_overhead + heap_bytes(replica.local->share.admitted);
  }
  if (replica.reservations() != nullptr) bytes += replica.reservations()->heap_bytes();
  return replica.ledger() != nullptr ? bytes + replica.ledger()->heap_bytes() : bytes;
}

std::size_t longest_log(const Replica& replica) {
  const Ledger* ledger = replica.ledger();
  return std::max({longest_log(replica.known),
                   replica.local ? longest_log(replica.local->share.admitted) : 0,
                   ledger != nullptr ? ledger->entries.size() : 0});
}

bool is_in_force(const Replica& replica, Time now) {
  if (std::holds_alternative<Lockout>(replica.known)) return is_in_force(replica.view(now), now);
  return replica.reservations() != nullptr || is_in_force(replica.known, now);
}

void merge_logs(Replica& replica, std::size_t most) {
  merge_logs(replica.known, most);
  if (replica.local) merge_logs(replica.local->share.admitted, most);
  if (Ledger* ledger = replica.ledger()) ledger->merge_down_to(most);
}

}  // namespace ratewell::outage
