#pragma once

#include <optional>

#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"

namespace ratewell {

struct LockoutPolicy {
  Micros first{};
  double factor = 2;
  Micros longest = std::chrono::hours(1);
  Micros forget_after = std::chrono::days(1);

  /// Of the nth lockout, from 1. In whole milliseconds.
  [[nodiscard]] Micros length_of(Amount ordinal) const;
};

/// A subject's lockouts under one limit, kept beside that limit's own state.
///
/// To the stores it is one more quota, of 1, which is used up while the subject is locked out. A
/// cost of 1 is an admission. A higher one starts the lockout that has this `step`, for the quota's
/// count in milliseconds.
struct Lockout {
  Time forgotten_at{};
  /// From the end of the last lockout until then.
  Micros remembered_for{};
  /// Twice the number of lockouts, plus 1 after an admission since the last. It only rises, so a
  /// start that is repeated or late changes nothing.
  Amount step = 0;

  static constexpr Amount admission = 1;
  static Quota quota_of(const LockoutPolicy& policy, Micros length = std::chrono::milliseconds(1));
  /// Nothing if the subject has not been admitted since its last.
  static std::optional<Amount> next_ordinal(Amount step);

  static Lockout from_stored(Time forgotten_at, Amount remembered_for, Amount step) {
    return {forgotten_at, Micros(remembered_for), step};
  }
  [[nodiscard]] StoredNumbers to_stored() const {
    return {forgotten_at.time_since_epoch().count(), remembered_for.count(), step};
  }

  [[nodiscard]] Time ends_at() const { return forgotten_at - remembered_for; }
  [[nodiscard]] Amount step_at(Time now) const { return now < forgotten_at ? step : 0; }
  /// Whether taking this cost would change anything.
  [[nodiscard]] bool is_changed_by(Amount cost, Time now) const;

  [[nodiscard]] Amount used(const Quota& /*quota*/, Time now) const {
    return now < ends_at() ? 1 : 0;
  }
  [[nodiscard]] Time falls_to(Amount level, const Quota& quota, Time now) const {
    return used(quota, now) > level ? ends_at() : now;
  }
  [[nodiscard]] Time expires_at() const { return forgotten_at; }
  void take(Amount cost, const Quota& quota, Time now);
  void refund(Amount /*cost*/, const Quota& /*quota*/, Time /*now*/) {}
  void undo(Amount /*cost*/, const Receipt& /*receipt*/, const Quota& /*quota*/, Time /*now*/) {}
  /// Of two processes' accounts, keeps the later end and the higher step.
  void write_back(Amount other_step, Time other_forgotten_at, const Quota& quota, Time now);

  bool operator==(const Lockout&) const = default;
};

}  // namespace ratewell
