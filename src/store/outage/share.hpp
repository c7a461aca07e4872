#pragma once

#include "algorithms/state_kinds.hpp"

namespace ratewell::outage {

/// Whether a process has only a part of such a quota in an outage.
inline bool is_shared_out(const Quota& quota) {
  return quota.is_concurrent() || !(quota.is_lockout() || quota.tracks_reservations());
}

/// Caps what this process admits for one subject without Redis. What it has admitted is counted by
/// the limit's own algorithm, and outlasts the outage, so that the next one brings no fresh share.
class Share {
 public:
  /// Of the quota, above 0 and at most 1. It is 0 until an outage fixes it.
  double fraction = 0;
  /// In billionths of the share. For slots, those that are held here and Redis has not heard of.
  State admitted;

  explicit Share(Algorithm algorithm) : admitted(unused_state(algorithm)) {}

  /// The time until a request may pass. One may while any of the share is left, so that a share
  /// below the cost still admits some.
  [[nodiscard]] Micros wait(const Quota& quota, Time now) const;
  [[nodiscard]] Amount remaining(const Quota& quota, Time now) const;

  /// `ends_at` is when the use ends under the limit itself.
  void take(const Demand& demand, Time ends_at, Time now);
  void refund(const Demand& demand, Time now);
  /// The receipt is that of the limit itself.
  void undo(const Demand& demand, Receipt receipt, Time now);

 private:
  [[nodiscard]] Demand scaled(const Demand& demand) const;
};

}  // namespace ratewell::outage
