#pragma once

#include <cstddef>
#include <vector>

#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"

namespace ratewell {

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

  /// Adds a use. One that would expire no later than the newest entry joins it.
  void append(Amount amount, Time expiry);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t heap_bytes() const;

  bool operator==(const SlidingLog&) const = default;

 private:
  struct Entry {
    Time expiry;
    /// This entry's amount plus those of all before it, so that any sum is one subtraction.
    Amount total;
    bool operator==(const Entry&) const = default;
  };

  [[nodiscard]] Amount total() const { return entries_.empty() ? 0 : entries_.back().total; }
  void drop_expired(Time now);

  std::vector<Entry> entries_;
};

}  // namespace ratewell
