#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/charge.hpp"

namespace ratewell::outage {

/// A ledger's entry on its way to Redis.
struct WriteBack {
  std::string limit;
  Digest subject;
  Demand demand;
  Receipt receipt;
  // Only from a `ReservationLedger`.
  std::optional<Hold> hold{};
  Deferred change{};
};

/// What this process has admitted or charged for one subject, and Redis is not known to have.
class Ledger {
 public:
  enum class Fate : std::uint8_t {
    unsent,
    /// It is being written back.
    sending,
    /// It was in a call that timed out, whose reply may still come.
    doubtful,
  };

  struct Entry {
    /// It holds the uses from the one id to the other.
    std::uint64_t first_id;
    std::uint64_t id;
    Amount amount;
    Time ends_at;
    Fate fate = Fate::unsent;
    /// While sending: the event loop that does.
    const void* sender = nullptr;
    Time doubted_at{};
    /// When to stop waiting for that reply. Unset until Redis answers others.
    Time given_up_at{};
  };

  /// `open_ledgers` counts this one for as long as it exists.
  Ledger(const Charge& charge, std::atomic<std::int64_t>& open_ledgers);
  ~Ledger() { --open_ledgers_; }
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  // Enough to address the state after the rules have changed.
  std::string limit;
  Digest subject;
  Quota quota;
  /// In the order of their ids.
  std::vector<Entry> entries;

  void add(const Entry& entry);
  /// Adds every entry to a copy of what Redis holds.
  void add_to(State& state, Time now) const;
  /// For a bucket that Redis has gone on charging. It drains one use at a time, so an entry cannot
  /// end until what Redis holds has.
  void queue_behind(Bucket known, Time now);
  /// Null if that use is no longer here.
  Entry* find(std::uint64_t id);
  /// Takes up to `amount` off an entry, and returns how much that was.
  Amount reduce(Entry& entry, Amount amount) const;
  /// Takes up to `amount` off what is unsent, newest first, and returns how much that was.
  Amount refund(Amount amount);
  /// Drops the entries that have ended, or have nothing left in them.
  void prune(Time now);
  /// Joins unsent entries to later ones, which errs against the caller.
  void merge_down_to(std::size_t most);

  [[nodiscard]] Time expires_at() const;
  [[nodiscard]] std::size_t heap_bytes() const;

 private:
  std::atomic<std::int64_t>& open_ledgers_;
};

}  // namespace ratewell::outage
