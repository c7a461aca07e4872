#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "ratewell/clock.hpp"

namespace ratewell::outage {

/// Redis's time as its replies show it, plus what has passed here since. Thread-safe.
class RedisClock {
 public:
  explicit RedisClock(std::shared_ptr<const Clock> own) : own_(std::move(own)) {}

  [[nodiscard]] Time now() const { return own_->now() + offset_.load(); }
  [[nodiscard]] Time last_reply_at() const { return last_reply_at_; }

  /// Redis's time is now from `ran_at` to a round trip later. A slow reply would set us late, so it
  /// moves us back only if it proves that we are ahead.
  void on_reply(Time ran_at, Micros round_trip) {
    const Time own = own_->now();
    const Time estimate = own + offset_.load();
    if (estimate < ran_at || estimate > ran_at + round_trip) offset_ = ran_at - own;
    last_reply_at_ = ran_at;
  }

 private:
  std::shared_ptr<const Clock> own_;
  std::atomic<Micros> offset_{};
  std::atomic<Time> last_reply_at_{};
};

}  // namespace ratewell::outage
