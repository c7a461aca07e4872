#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "store/outage/ledger.hpp"

namespace ratewell::outage {

/// What has become of one subject's reservations here, that Redis is not known to have. Redis takes
/// each entry through the reservation's record, so one that is sent twice counts once.
class ReservationLedger {
 public:
  struct Entry {
    /// The limit's quota, and a settlement's real cost.
    Demand demand;
    Hold hold;
    Deferred change{};
    /// When an excess over the estimate ends.
    Time excess_ends_at{};
    /// After this, Redis would make nothing of it.
    Time kept_until{};
    /// It was made here, and no call about it has reached Redis.
    bool is_only_here = false;
    /// The serial of the reserve, while it is in doubt whether Redis has run that too.
    std::uint64_t doubt = 0;
    /// Tells it from earlier entries for the same reservation.
    std::uint64_t serial = 0;
    std::uint64_t sent_serial = 0;
    /// While sending: the event loop that does.
    const void* sender = nullptr;
    /// How often Redis did not know the reservation, and when to ask again.
    int misses = 0;
    Time due_at{};
  };

  /// `open_ledgers` counts this one for as long as it exists.
  ReservationLedger(const Charge& charge, std::atomic<std::int64_t>& open_ledgers);
  ~ReservationLedger() { --open_ledgers_; }
  ReservationLedger(const ReservationLedger&) = delete;
  ReservationLedger& operator=(const ReservationLedger&) = delete;

  std::string limit;
  Digest subject;

  /// Null if there is none for this reservation.
  Entry* find(std::uint64_t id);
  /// Replaces any for the same reservation.
  void put(Entry entry, Time now);
  void erase(std::uint64_t id) { entries_.erase(id); }

  /// For when it is known whether Redis ran a reserve that timed out.
  void settle_doubt(std::uint64_t serial, bool has_run);

  [[nodiscard]] bool has_other_sender(const void* sender) const;
  /// Appends what is due until `claimed` has `most`. Returns whether more may be due later.
  bool claim(const void* sender, std::size_t most, Time now, std::vector<WriteBack>& claimed);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] Time expires_at() const { return expires_at_; }
  [[nodiscard]] std::size_t heap_bytes() const;

 private:
  void prune(Time now);

  std::map<std::uint64_t, Entry> entries_;
  std::size_t pruned_to_ = 0;
  Time expires_at_{};
  std::atomic<std::int64_t>& open_ledgers_;
};

}  // namespace ratewell::outage
