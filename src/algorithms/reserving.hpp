#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "algorithms/state.hpp"

// What reserving, renewing and settling do to a reservation's record, to its subject's slots and to
// the state of a rate. store/redis/script/modules/reservations.lua does the same inside Redis.

namespace ratewell {

inline constexpr Micros default_ttl = std::chrono::minutes(1);
inline constexpr Micros max_ttl = std::chrono::days(1);

/// A change that was made in an outage, as Redis is told of it afterwards.
struct Deferred {
  /// `renew` or `settle`.
  Operation operation = Operation::renew;
  /// It counts as open if it was so then.
  Time as_of{};
  /// When a renewed one expires.
  Time open_until{};
  /// For a Redis that has forgotten the reservation, or never heard of it.
  std::optional<Reserved> copy{};
  /// The copy's estimate has been written back as a use. If Redis has the same reservation from
  /// another call, that use is undone.
  bool may_be_duplicate = false;
};

/// Which reservation a job is about, under one limit.
struct Hold {
  std::uint64_t id = 0;
  /// Zero keeps the one that it has.
  Micros ttl{};
  /// False under a concurrency limit.
  bool has_rate = false;
  /// A settlement that does not give the real cost.
  bool keeps_estimate = false;
  /// Only a write-back has one.
  const Deferred* deferred = nullptr;

  [[nodiscard]] Slots::Holder holder_of(const Reserved& reserved) const {
    return {reserved.ends_at, id, has_rate ? 1 : reserved.estimate};
  }

  /// By how much a settlement at `cost` is above the estimate.
  [[nodiscard]] Amount excess(Amount cost, const Reserved& reserved) const {
    return has_rate && !keeps_estimate ? cost - reserved.estimate : 0;
  }
};

struct ReservationStates {
  /// It has no state under a concurrency limit.
  Account rate;
  Slots& slots;
  ReservationRecord& record;
};

/// For after the rate has been charged.
void open_reservation(const Hold& hold, Amount estimate, const ReservationStates& states, Time now);

// These return whether anything changed.
bool renew_reservation(const Hold& hold, const ReservationStates& states, Time now);
bool settle_reservation(const Hold& hold, const ReservationStates& states, Time now);

/// What a settlement does to a rate.
struct Correction {
  Operation operation = Operation::peek;
  Demand demand;
  Receipt receipt{};

  /// An excess above 0 is charged, or written back to end at `mark`. One below 0 is undone.
  static Correction of(Amount excess, const Quota& quota, const Reserved& reserved,
                       const Receipt* mark = nullptr);

  [[nodiscard]] bool apply_to(State& state, Time now) const;
};

}  // namespace ratewell
