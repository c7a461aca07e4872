#include "store/redis/connection/circuit_breaker.hpp"

#include <algorithm>
#include <utility>

namespace ratewell::redis {
namespace {

constexpr Micros first_hold = std::chrono::seconds(1);
constexpr Micros longest_hold = std::chrono::seconds(16);
constexpr Micros relapse_within = std::chrono::seconds(10);

}  // namespace

void CircuitBreaker::on_failure(const Fault& fault, Instant now) {
  Kind kind = fault.is_silence ? Kind::silent : Kind::lost;
  if (fault.is_full) kind = Kind::full;
  const bool is_relapse = is_open_
                              ? sound_since_.has_value()
                              : kind == kind_ && closed_at_ && now - *closed_at_ < relapse_within;
  if (is_relapse) {
    hold_ = std::clamp(2 * hold_, first_hold, longest_hold);
  } else {
    hold_ = std::max(is_open_ ? hold_ : Micros::zero(),
                     kind == Kind::lost ? Micros::zero() : first_hold);
  }
  is_open_ = true;
  kind_ = kind;
  sound_since_.reset();
}

CircuitBreaker::Verdict CircuitBreaker::on_probe(Micros round_trip, Instant now) {
  if (hold_ > Micros::zero() && round_trip > timeout_ * 3 / 4) {
    sound_since_.reset();
    return Verdict::too_slow;
  }
  if (!sound_since_) sound_since_ = now;
  if (now - *sound_since_ < hold_) return Verdict::recovering;
  is_open_ = false;
  closed_at_ = now;
  return Verdict::closed;
}

}  // namespace ratewell::redis
