#pragma once

#include "algorithms/calendar.hpp"
#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"

namespace ratewell {

/// A counter that is forgotten when its window ends.
struct FixedWindow {
  Time ends_at{};
  Amount count = 0;

  static FixedWindow from_stored(Time ends_at, Amount count, Amount /*unused*/) {
    return {ends_at, count};
  }
  [[nodiscard]] StoredNumbers to_stored() const {
    return {ends_at.time_since_epoch().count(), count, 0};
  }

  [[nodiscard]] Amount used(const Quota& /*quota*/, Time now) const {
    return now < ends_at ? count : 0;
  }

  [[nodiscard]] Time falls_to(Amount level, const Quota& quota, Time now) const {
    return used(quota, now) > level ? ends_at : now;
  }

  [[nodiscard]] Time expires_at() const { return ends_at; }

  void take(Amount cost, const Quota& quota, Time now) {
    if (now >= ends_at) *this = {window_at(quota, now).end, 0};
    count += cost;
  }

  void refund(Amount cost, const Quota& quota, Time now) {
    count = used(quota, now) - cost;
    if (count <= 0) *this = {};
  }

  void undo(Amount cost, const Receipt& receipt, const Quota& quota, Time now) {
    if (ends_at == receipt.mark) refund(cost, quota, now);
  }

  void write_back(Amount cost, Time window_end, const Quota& quota, Time now) {
    if (window_end <= now) return;
    // No window is this long, unless the sender's clock was wrong.
    if (now >= ends_at) *this = {std::min(window_end, now + (2 * quota.period)), 0};
    count = std::min(count + cost, max_used);
  }

  bool operator==(const FixedWindow&) const = default;
};

}  // namespace ratewell
