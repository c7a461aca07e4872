#include "ratewell/clock.hpp"

#include <thread>

namespace ratewell {

using std::chrono::steady_clock;
using std::chrono::system_clock;

SteadyClock::SteadyClock()
    : wall_minus_steady_(system_clock::now().time_since_epoch() -
                         steady_clock::now().time_since_epoch()) {}

Time SteadyClock::now() const {
  return Time(
      std::chrono::floor<Micros>(steady_clock::now().time_since_epoch() + wall_minus_steady_));
}

void Clock::sleep_for(Micros duration) { std::this_thread::sleep_for(duration); }

Time SystemClock::now() const { return std::chrono::floor<Micros>(system_clock::now()); }

}  // namespace ratewell
