#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include "ratewell/limiter.hpp"

namespace ratewell {

/// Runs the callbacks of a limiter's asynchronous calls, and bounds how many are due. Thread-safe.
class Callbacks {
 public:
  /// Announces a callback. Waits for room, except inside any limiter's callback: the thread that
  /// would make room may be waiting for this one.
  void expect();
  /// Runs an announced callback. One that falls due inside another waits for it to return, so that
  /// a chain of calls that are answered at once cannot overflow the stack.
  void run(Limiter::Callback callback, Decision decision) noexcept;

  [[nodiscard]] bool running_on_this_thread() const;
  static bool any_running_on_this_thread();
  void wait_for_all();

 private:
  void count_done();

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::size_t pending_ = 0;
};

}  // namespace ratewell
