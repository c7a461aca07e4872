#pragma once

#include <memory>

#include "store/memory/slot.hpp"
#include "store/outage/ledger.hpp"
#include "store/outage/reservation_ledger.hpp"
#include "store/outage/share.hpp"

namespace ratewell::outage {

/// What this process knows of one state that lives in Redis.
struct Replica {
  /// Only a subject that has been decided here has one.
  struct Local {
    Share share;
    /// Null once Redis has it all.
    std::unique_ptr<Ledger> ledger{};
    /// Only slots have one.
    std::unique_ptr<ReservationLedger> reservations{};
    /// Of the last use that was admitted here, and the last that Redis has confirmed.
    std::uint64_t last_id = 0;
    std::uint64_t confirmed_id = 0;
  };

  /// What Redis last said. The ledger is kept apart from it, so that no reply can erase that.
  State known;
  Time seen_at{};
  /// What this process has admitted in the last period, with or without Redis.
  SlidingWindow own{};
  std::unique_ptr<Local> local{};

  [[nodiscard]] Ledger* ledger() const { return local ? local->ledger.get() : nullptr; }
  [[nodiscard]] ReservationLedger* reservations() const {
    return local ? local->reservations.get() : nullptr;
  }
  [[nodiscard]] bool has_unheard() const {
    return ledger() != nullptr || reservations() != nullptr;
  }
  Local& make_local(Algorithm algorithm) {
    if (!local) local = std::make_unique<Local>(Local{Share(algorithm)});
    return *local;
  }
  /// What Redis last said, plus the ledger.
  [[nodiscard]] State view(Time now) const;
  /// 1/N of the quota, plus as much of it as this process has been serving.
  [[nodiscard]] double share_of(const Demand& demand, std::int64_t fleet_size, Time now) const;

  /// Takes in the state that Redis held after an operation. For a log, that is only a summary.
  void learn(Operation operation, bool accepted, const Account& account, Time ran_at);
  void count_own(Operation operation, const Demand& demand, Time now);
  /// Drops what has ended, and the ledger if that empties it.
  void prune(Time now);

 private:
  /// Whether a reply may already hold some of the ledger, which would then count twice. Only its
  /// own operation is taken from such a reply.
  [[nodiscard]] bool is_ambiguous(const Receipt* receipt) const;
};

// What a shard asks of the values that it holds.
Time expires_at(const Replica& replica);
std::size_t heap_bytes(const Replica& replica);
std::size_t longest_log(const Replica& replica);
bool is_in_force(const Replica& replica, Time now);
void merge_logs(Replica& replica, std::size_t most);

}  // namespace ratewell::outage
