#pragma once

#include <cstddef>
#include <vector>

#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"

namespace ratewell {

/// Times in one cell of this width may be merged, so that `span` has at most `cells`. It is a power
/// of two, so that merging again keeps to the same cells and the error does not add up.
Micros merging_width(Micros span, std::size_t cells);

/// Every use that still counts, oldest first.
class SlidingLog {
 public:
  /// Above this count, expiries are rounded up so that a log stays near this many entries.
  static constexpr Amount exact_up_to = 1000;

  /// The multiple that a use's expiry rounds up to.
  static Micros granularity(const Quota& quota);

  [[nodiscard]] Amount used(const Quota& quota, Time now) const;
  [[nodiscard]] Time falls_to(Amount level, const Quota& quota, Time now) const;
  [[nodiscard]] Time expires_at() const;
  void take(Amount cost, const Quota& quota, Time now);
  void refund(Amount cost, const Quota& quota, Time now);
  void undo(Amount cost, const Receipt& receipt, const Quota& quota, Time now);
  void write_back(Amount cost, Time ends_at, const Quota& quota, Time now);

  /// Adds a use. One that would expire no later than the newest entry joins it.
  void append(Amount amount, Time expiry);

  /// For a copy of a log that is known to hold `amount`. What the copy lacks is taken to last until
  /// `expiry`, and what it has too much is taken to be its oldest.
  void correct_to(Amount amount, Time expiry, Time now);
  /// Joins entries to later ones, which errs against the caller, until at most `most` are left.
  void merge_down_to(std::size_t most);
  /// Likewise for the newest two entries, if they end in one cell of this width.
  void merge_newest_within(Micros width);

  struct Entry {
    Time expiry;
    /// This entry's amount plus those of all before it, so that any sum is one subtraction.
    Amount total;
    bool operator==(const Entry&) const = default;
  };

  /// A few retired ones may come first.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t heap_bytes() const;

  bool operator==(const SlidingLog&) const = default;

 private:
  /// The expiry of an entry that no longer counts, even if the clock steps back.
  static constexpr Time retired{};

  [[nodiscard]] Amount total() const { return entries_.empty() ? 0 : entries_.back().total; }
  void retire_expired(Time now);
  void drop_expired(Time now);

  std::vector<Entry> entries_;
};

}  // namespace ratewell
