#pragma once

#include <cstddef>

#include "io/scheduler.hpp"
#include "ratewell/clock.hpp"

namespace ratewell::redis {

/// How many charges one connection may send at once.
///
/// Redis serves every waiting client before it answers any, so with full batches from a large fleet
/// a healthy Redis would be silent for longer than the time-out. Like TCP, each connection starts
/// small, grows while replies are quick and shrinks when they slow. The excess then waits in our
/// own queue, where it can be refused.
class BatchWindow {
 public:
  explicit BatchWindow(Micros timeout);

  /// Forgets all that it has learnt but the time of a round trip with no work in it.
  void restart(Micros idle_round_trip);
  [[nodiscard]] std::size_t batch_limit(Instant now);
  /// `in_flight` is how many charges were out when that call left, its own among them.
  void on_reply(Instant sent_at, Instant now, std::size_t in_flight);

 private:
  Micros timeout_;
  std::size_t first_limit_;
  std::size_t limit_;
  Micros quickest_{};
  Instant adjusted_at_{};
};

}  // namespace ratewell::redis
