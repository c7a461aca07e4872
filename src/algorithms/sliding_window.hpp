#pragma once

#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"

namespace ratewell {

/// Counters for two neighbouring windows. The previous one fades out as the current one passes.
struct SlidingWindow {
  /// When `current` has faded out in its turn: two periods after its window started.
  Time faded_at{};
  Amount current = 0;
  Amount previous = 0;

  static SlidingWindow from_stored(Time faded_at, Amount current, Amount previous) {
    return {faded_at, current, previous};
  }
  [[nodiscard]] StoredNumbers to_stored() const {
    return {faded_at.time_since_epoch().count(), current, previous};
  }

  [[nodiscard]] Amount used(const Quota& quota, Time now) const;
  [[nodiscard]] Time falls_to(Amount level, const Quota& quota, Time now) const;
  [[nodiscard]] Time expires_at() const { return faded_at; }
  void take(Amount cost, const Quota& quota, Time now);
  void refund(Amount cost, const Quota& quota, Time now);
  void undo(Amount cost, const Receipt& receipt, const Quota& quota, Time now);
  void write_back(Amount cost, Time ends_at, const Quota& quota, Time now);

  bool operator==(const SlidingWindow&) const = default;
};

}  // namespace ratewell
