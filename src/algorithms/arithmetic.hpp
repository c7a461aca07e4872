#pragma once

#include <cstdint>

#include "ratewell/clock.hpp"

namespace ratewell {

/// A count of uses, tokens or whatever a limit counts.
using Amount = std::int64_t;

/// Holds any time multiplied by any amount.
__extension__ using Wide = __int128;

// These are for a dividend of at least 0 and a divisor above 0.

constexpr Wide floor_div(Wide dividend, std::int64_t divisor) {
  // Nearly every dividend fits in 64 bits, where the processor divides by itself.
  const auto narrow = static_cast<std::uint64_t>(dividend);
  return narrow == dividend ? narrow / static_cast<std::uint64_t>(divisor) : dividend / divisor;
}

constexpr Wide ceil_div(Wide dividend, std::int64_t divisor) {
  return floor_div(dividend + divisor - 1, divisor);
}

constexpr Micros micros(Wide count) { return Micros(static_cast<Micros::rep>(count)); }

/// The last multiple of `step` since the epoch that is not after `time`.
constexpr Time round_down(Time time, Micros step) { return time - time.time_since_epoch() % step; }

constexpr Time round_up(Time time, Micros step) {
  return round_down(time + step - Micros(1), step);
}

}  // namespace ratewell
