#pragma once

#include <atomic>
#include <chrono>

namespace ratewell {

using Micros = std::chrono::microseconds;
using Time = std::chrono::sys_time<Micros>;

/// A source of time. Implementations are thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Time now() const = 0;
  /// Sleeps in real time, unless overridden.
  virtual void sleep_for(Micros duration);
};

/// Starts at the wall clock's time and then runs steadily, whatever the wall clock does.
class SteadyClock final : public Clock {
 public:
  SteadyClock();
  [[nodiscard]] Time now() const override;

 private:
  std::chrono::nanoseconds wall_minus_steady_;
};

/// The wall clock, for a Redis that forbids `TIME` in scripts.
class SystemClock final : public Clock {
 public:
  [[nodiscard]] Time now() const override;
};

/// A clock for tests: it moves only when told to, and sleeping moves it at once.
class ManualClock final : public Clock {
 public:
  explicit ManualClock(Time start = {}) : now_(start.time_since_epoch().count()) {}

  [[nodiscard]] Time now() const override { return Time(Micros(now_.load())); }
  void sleep_for(Micros duration) override { advance(duration); }

  void set(Time time) { now_ = time.time_since_epoch().count(); }
  void advance(Micros duration) { now_ += duration.count(); }

 private:
  std::atomic<Micros::rep> now_;
};

}  // namespace ratewell
