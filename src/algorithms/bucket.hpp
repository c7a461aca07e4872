#pragma once

#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"

namespace ratewell {

/// A token or leaky bucket, held as the instant when it is full again (GCRA). That instant is
/// `full_at` plus `fraction / refill` of a microsecond, so no part of a token is ever lost, and a
/// clock that steps back only makes the bucket emptier.
struct Bucket {
  Time full_at{};
  Amount fraction = 0;
  /// The count per period at the last charge. It differs from the quota's after a rule change.
  Amount refill = 1;

  static Bucket from_stored(Time full_at, Amount fraction, Amount refill) {
    return {full_at, fraction, std::max<Amount>(refill, 1)};
  }
  [[nodiscard]] StoredNumbers to_stored() const {
    return {full_at.time_since_epoch().count(), fraction, refill};
  }

  [[nodiscard]] Amount used(const Quota& quota, Time now) const;
  [[nodiscard]] Time falls_to(Amount level, const Quota& quota, Time now) const;
  [[nodiscard]] Time expires_at() const { return full_at + Micros(fraction > 0 ? 1 : 0); }
  void take(Amount cost, const Quota& quota, Time now);
  void refund(Amount cost, const Quota& quota, Time now);
  void undo(Amount cost, const Receipt& receipt, const Quota& quota, Time now);
  void write_back(Amount cost, Time ends_at, const Quota& quota, Time now);

  /// How long the `cost` just taken waits for what was ahead of it to drain.
  [[nodiscard]] Micros delay_of_newest(Amount cost, const Quota& quota, Time now) const;

  /// The first instant, from `now` on, when a new request would wait at most `delay`.
  [[nodiscard]] Time delay_falls_to(Micros delay, const Quota& quota, Time now) const;

  bool operator==(const Bucket&) const = default;
};

}  // namespace ratewell
