#pragma once

#include <optional>

#include "base/instant.hpp"
#include "ratewell/clock.hpp"
#include "store/redis/connection/link.hpp"

namespace ratewell::redis {

/// Decides when a server that has failed is trusted again.
///
/// After a lost connection, one good probe will do. A server that was full or silent must be sound
/// for a second, since a probe asks less of it than the traffic does. Each relapse doubles that.
class CircuitBreaker {
 public:
  explicit CircuitBreaker(Micros timeout) : timeout_(timeout) {}

  void on_failure(const Fault& fault, Instant now);

  enum class Verdict : std::uint8_t { too_slow, recovering, closed };
  /// For a probe that succeeded while the breaker was open.
  Verdict on_probe(Micros round_trip, Instant now);

 private:
  enum class Kind : std::uint8_t { lost, silent, full };

  Micros timeout_;
  bool is_open_ = false;
  Kind kind_ = Kind::lost;
  /// For how long probes must be sound.
  Micros hold_{};
  std::optional<Instant> sound_since_;
  std::optional<Instant> closed_at_;
};

}  // namespace ratewell::redis
