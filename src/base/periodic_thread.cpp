#include "base/periodic_thread.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

namespace ratewell {

PeriodicThread::PeriodicThread(std::chrono::milliseconds interval, std::function<void()> work)
    : thread_([interval, work = std::move(work)](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any woken;
        std::unique_lock lock(mutex);
        auto due = std::chrono::steady_clock::now() + interval;
        while (!woken.wait_until(lock, stop, due, [&] { return stop.stop_requested(); })) {
          due = std::chrono::steady_clock::now() + interval;
          work();
        }
      }) {}

}  // namespace ratewell
