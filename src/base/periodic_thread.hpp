#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace ratewell {

/// Does some work at intervals until it is destroyed, which waits for work under way.
class PeriodicThread {
 public:
  /// From one start to the next. Work that takes longer runs back to back.
  PeriodicThread(std::chrono::milliseconds interval, std::function<void()> work);

 private:
  std::jthread thread_;
};

}  // namespace ratewell
