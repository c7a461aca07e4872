#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>

#include "model/job.hpp"
#include "store/memory/table.hpp"
#include "store/outage/redis_clock.hpp"
#include "store/outage/replica.hpp"

namespace ratewell::outage {

/// One use in one subject's ledger.
struct LedgerRef {
  StateId state;
  std::uint64_t id;
};

/// The uses that were admitted here for a job that Redis may also have run.
using Doubts = absl::InlinedVector<LedgerRef, 1>;

/// This process's replicas of states in Redis, and their ledgers' way back there. Thread-safe.
class Replicas {
 public:
  using Table = memory::Table<Replica>;
  using Slot = memory::Slot<Replica>;

  explicit Replicas(const Options& options);

  RedisClock clock;
  /// How many subjects have a ledger.
  std::atomic<std::int64_t> open_ledgers = 0;
  /// Of the last use that went into any ledger.
  std::atomic<std::uint64_t> last_id = 0;
  Table table;

  /// Takes in the state that Redis left after charge `i` of a job, which was sent when `last_id`
  /// was `id_at_sending`. Returns false, and rewrites the reading, if Redis admitted a check only
  /// because it had not heard of all that this process has.
  bool learn(Job& job, std::size_t i, State& state, Time ran_at, std::uint64_t id_at_sending);

  /// Appends what must reach Redis ahead of a call on this state. False if another sender has some
  /// of it in flight.
  bool claim(const StateId& id, const void* sender, std::vector<WriteBack>& claimed);
  /// About `most` entries of any ledgers whose subjects are reachable.
  std::vector<WriteBack> claim_any(const void* sender, std::size_t most,
                                   absl::FunctionRef<bool(const Digest&)> is_reachable);

  enum class Outcome : std::uint8_t { not_run, may_have_run, has_run, never_will };
  /// Says what became of an entry that was sent, unless it has moved on from `fate` meanwhile.
  void settle(const LedgerRef& use, Ledger::Fate fate, Outcome outcome);

  /// Does the bookkeeping for a change to a locked replica, which held `heap_bytes_before`.
  void note_change(Slot& slot, std::size_t heap_bytes_before, Time now);
  static void note_standing(Slot& slot, const Charge& charge, Amount remaining);

 private:
  Slot* insert_if_room(Table::Shard& shard, const StateId& id, const Charge& charge, Time now);
  /// Returns whether any entry is left that may be claimed later.
  bool claim_from(Slot& slot, const void* sender, std::size_t most,
                  std::vector<WriteBack>& claimed);

  /// For each shard, whether it may have an entry to claim.
  std::vector<std::atomic<bool>> has_work_;
  std::atomic<std::size_t> next_shard_ = 0;
};

}  // namespace ratewell::outage
