#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "algorithms/bucket.hpp"
#include "algorithms/fixed_window.hpp"
#include "algorithms/lockout.hpp"
#include "algorithms/reservation_record.hpp"
#include "algorithms/sliding_log.hpp"
#include "algorithms/sliding_window.hpp"
#include "algorithms/slots.hpp"

namespace ratewell {

/// What every algorithm provides. A default-constructed state has nothing used.
template <class T>
concept AlgorithmState = requires(T state, Amount amount, const Quota& quota, Time now) {
  // What counts against the capacity, rounded up. It only falls as time passes.
  { state.used(quota, now) } -> std::same_as<Amount>;
  // The first instant, from `now` on, when at most `amount` is used.
  { state.falls_to(amount, quota, now) } -> std::same_as<Time>;
  // From when the state can be dropped with no effect on any decision.
  { state.expires_at() } -> std::same_as<Time>;
  // Adds or gives back an amount above 0.
  state.take(amount, quota, now);
  state.refund(amount, quota, now);
  // Gives back one particular charge, or as much of it as is certain to leave no extra capacity.
  state.undo(amount, Receipt(), quota, now);
  // Adds a use that was made earlier, and ends at the given time. It cannot be refused, so it stops
  // at the most that a state can hold.
  state.write_back(amount, Time(), quota, now);
};

/// A state that is stored as three whole numbers, of which the first is when it ends.
template <class T>
concept ThreeNumbers = requires(T state) {
  T::from_stored(Time(), Amount(), Amount());
  { state.to_stored() } -> std::same_as<StoredNumbers>;
};

template <AlgorithmState... Algorithms>
using OneOf = std::variant<Algorithms..., Slots, ReservationRecord>;

/// One subject's state under one limit.
using State = OneOf<Bucket, FixedWindow, SlidingWindow, SlidingLog, Lockout>;

/// Does nothing for the state of reservations, which algorithms/reserving.hpp changes.
template <class Visitor>
void visit_algorithm(State& state, const Visitor& visitor) {
  std::visit(
      [&]<class Held>(Held& held) {
        if constexpr (AlgorithmState<Held>) visitor(held);
      },
      state);
}

Time expires_at(const State& state);
Amount used(const State& state, const Quota& quota, Time now);
Micros time_to_fall_to(Amount level, const State& state, const Quota& quota, Time now);
/// For the charge that has just been made.
Receipt receipt_of(const State& state, Time now);

/// The last two are internal, and need a receipt. `undo` takes back one particular charge of a
/// request that was denied after all, and `write_back` records one that was made in an outage.
/// A store never sees `reserve`: there it is a check that also takes a reservation's id.
enum class Operation : std::uint8_t {
  check,
  peek,
  charge,
  refund,
  reset,
  reserve,
  renew,
  settle,
  undo,
  write_back
};

/// Whether the operation admits or denies a request.
constexpr bool checks(Operation operation) {
  return operation == Operation::check || operation == Operation::reserve;
}

/// Whether the operation changes a reservation that was made earlier.
constexpr bool amends(Operation operation) {
  return operation == Operation::renew || operation == Operation::settle;
}

/// Whether the operation asks for a verdict.
constexpr bool decides(Operation operation) {
  return checks(operation) || operation == Operation::peek;
}

/// Whether the operation adds to what is used.
constexpr bool takes(Operation operation) {
  return checks(operation) || operation == Operation::charge;
}

/// A cost set against a quota.
struct Demand {
  Quota quota;
  Amount cost = 0;
  /// A leaky bucket denies a request that it would delay for longer.
  std::optional<Micros> max_delay{};

  /// Whether taking it leaves something to keep for a subject that had nothing.
  [[nodiscard]] bool creates_state() const {
    return quota.tracks_reservations() || cost > (quota.is_lockout() ? Lockout::admission : 0);
  }
  [[nodiscard]] bool starts_lockout() const {
    return quota.is_lockout() && cost > Lockout::admission;
  }

  bool operator==(const Demand&) const = default;
};

/// How much may be used after `operation`. Nothing if it cannot be refused.
inline std::optional<Amount> ceiling(Operation operation, const Demand& demand) {
  if (decides(operation)) return demand.quota.capacity;
  if (operation == Operation::charge && demand.cost > 0) return demand.quota.debt_ceiling();
  return std::nullopt;
}

/// Nothing if no delay can refuse this operation.
inline std::optional<Micros> longest_delay(Operation operation, const Demand& demand) {
  const bool delays = demand.quota.algorithm == Algorithm::leaky_bucket && demand.cost > 0;
  return delays && decides(operation) ? demand.max_delay : std::nullopt;
}

struct Account {
  const Demand* demand;
  State* state;
  /// For an undo or a write-back.
  const Receipt* receipt = nullptr;
};

/// Carries out an operation on every account, or on none if one would go above its ceiling.
/// Returns whether it was accepted. The Lua scripts do the same inside Redis.
bool apply(Operation operation, std::span<const Account> accounts, Time now);

// The two halves of `apply`.
bool fits(Operation operation, std::span<const Account> accounts, Time now);
void change(Operation operation, const Account& account, Time now);

/// What one limit tells the caller.
struct Reading {
  /// Zero if the cost fits, and nothing if it never can.
  std::optional<Micros> wait = Micros::zero();
  Amount remaining = 0;
  Micros reset_after{};
  Micros delay{};
  /// For a cost that was taken. A lockout always has one, with its step as the fraction.
  Receipt receipt{};
  /// Rounded up. A debt leaves it above the capacity.
  Amount used = 0;
  /// Full memory has merged the limit's logs, so some of that may have ended.
  bool is_overcounted = false;
  /// The subject has as many reservations open as it may.
  bool is_crowded = false;
  /// Of a reservation's record. `used` is then its estimate, and `reset_after` the time to its
  /// receipt's mark.
  ReservationPhase phase = ReservationPhase::unknown;

  bool operator==(const Reading&) const = default;
};

/// Describes the state that `apply` left behind, given what it returned.
Reading read(Operation operation, bool accepted, const Demand& demand, const State& state,
             Time now);

}  // namespace ratewell
