#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include <absl/time/time.h>

#include "algorithms/arithmetic.hpp"
#include "ratewell/request.hpp"

namespace ratewell {

// These ranges keep every stored number below 2^53, where Lua's doubles are exact.
inline constexpr Amount max_amount = 1'000'000'000'000;
inline constexpr Amount max_used = 10 * max_amount;
inline constexpr Micros max_period = std::chrono::days(366);
inline constexpr Micros max_fill_time = 10 * max_period;
inline constexpr Micros max_debt_time = 20 * max_period;

/// A state as it is stored: a time in microseconds, and two amounts.
using StoredNumbers = std::array<std::int64_t, 3>;

// These stand in an algorithm's place for other kinds of state. No user can choose them.
inline constexpr Algorithm lockout_kind{5};
/// The `Slots` of a concurrency limit.
inline constexpr Algorithm concurrent_kind{6};
/// `Slots` that list the reservations that are open under a rate.
inline constexpr Algorithm open_list_kind{7};
inline constexpr Algorithm reservation_kind{8};

/// Where a fixed window starts.
enum class Alignment : std::uint8_t { first_request, epoch, day, week, month };

/// A validated rate with its algorithm.
struct Quota {
  Algorithm algorithm = Algorithm::sliding_log;
  Alignment alignment = Alignment::first_request;
  Amount count = 0;
  Micros period{};
  /// The most that can be available: a bucket's burst, else `count`.
  Amount capacity = 0;
  /// Whose calendar a day, week or month follows. UTC by default.
  absl::TimeZone zone{};
  /// As in redis-cell: a bucket's state is the instant when it is full, whatever the count and
  /// period.
  bool is_rate_free = false;
  /// How long after midnight on its first day a month renews, by the wall clock.
  std::chrono::duration<std::int32_t> anchor{};

  [[nodiscard]] bool is_bucket() const {
    return algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket;
  }
  [[nodiscard]] bool is_lockout() const { return algorithm == lockout_kind; }
  [[nodiscard]] bool is_concurrent() const { return algorithm == concurrent_kind; }
  /// Whether its state is `Slots` or a `ReservationRecord`.
  [[nodiscard]] bool tracks_reservations() const { return algorithm >= concurrent_kind; }
  /// The period, as far as it tells one state from another.
  [[nodiscard]] Micros identifying_period() const {
    return is_rate_free || is_lockout() || is_concurrent() ? Micros::zero() : period;
  }
  [[nodiscard]] bool follows_calendar() const { return alignment >= Alignment::day; }

  /// What a bucket regains each period. A rate of zero has no capacity to regain, but a debt on it
  /// must still end, or its key would never expire.
  [[nodiscard]] Amount refill() const { return std::max<Amount>(count, 1); }

  /// The most that charges after the fact can leave used.
  [[nodiscard]] Amount debt_ceiling() const {
    if (!is_bucket()) return max_used;
    return static_cast<Amount>(
        std::min<Wide>(max_used, Wide(max_debt_time.count()) * refill() / period.count()));
  }

  /// The time that `capacity` is spread over.
  [[nodiscard]] Micros window() const {
    return capacity == count ? period : micros(ceil_div(Wide(capacity) * period.count(), count));
  }

  bool operator==(const Quota&) const = default;
};

}  // namespace ratewell
