#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/instant.hpp"

namespace ratewell {

using Task = std::function<void()>;

/// Runs a task once, later. Setting it again or destroying it cancels the task.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual void set(std::chrono::microseconds delay, Task task) = 0;
};

/// Runs tasks on one thread. Logic written against this can be simulated.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Runs the task after what is ready now. Thread-safe.
  virtual void post(Task task) = 0;
  virtual std::unique_ptr<Timer> make_timer() = 0;
  [[nodiscard]] virtual Instant now() const = 0;
};

}  // namespace ratewell
