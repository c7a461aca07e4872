#pragma once

#include <atomic>
#include <mutex>
#include <vector>

namespace ratewell {

/// A lock for what every thread reads all the time and one seldom changes. Readers on different
/// threads mostly take different mutexes, so they share no cache line; a writer takes them all.
class ReadMostlyLock {
 public:
  void lock() {
    for (Lane& lane : lanes_) lane.mutex.lock();
  }
  void unlock() {
    for (Lane& lane : lanes_) lane.mutex.unlock();
  }

  std::mutex& for_reading() {
    static std::atomic<std::size_t> threads = 0;
    static thread_local const std::size_t own = threads++;
    return lanes_.at(own % lanes_.size()).mutex;
  }

 private:
  struct alignas(64) Lane {
    std::mutex mutex;
  };

  std::vector<Lane> lanes_ = std::vector<Lane>(16);
};

}  // namespace ratewell
