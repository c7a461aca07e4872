// Fills the memory store with 10 million token buckets and lets them expire, and reports the memory
// that they took and the longest that any check waited meanwhile.

#include <unistd.h>

#include <fstream>
#include <memory>
#include <stdexcept>
#include <utility>

#include <ratewell/ratewell.hpp>

#include "timing.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int million = 1'000'000;

double resident_bytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

bool measure() {
  const double empty = resident_bytes();
  const auto clock = std::make_shared<ratewell::ManualClock>(ratewell::SystemClock().now());
  ratewell::Limiter limiter(ratewell::Rules::from_rate("1000/s", {.burst = million}),
                            {.clock = clock});
  double longest = 0;
  const auto check = [&](int key) {
    const ratewell::Request request{.key = fmt::format("user-{}", key)};
    longest = std::max(longest, bench::seconds_for([&] {
                         if (!limiter.check(request).allowed()) throw std::runtime_error("denied");
                       }));
  };

  int keys = 0;
  const auto bytes_for_each_of = [&](int count) {
    while (keys < count) check(keys++);
    const double bytes = (resident_bytes() - empty) / count;
    fmt::print("{:8} keys: {:.1f} bytes each\n", count, bytes);
    return bytes;
  };
  const double at_one = bytes_for_each_of(million);
  const double at_ten = bytes_for_each_of(10 * million);
  const double growing = std::exchange(longest, 0);

  clock->advance(1h);
  const auto until = std::chrono::steady_clock::now() + 5s;
  for (int i = 0; std::chrono::steady_clock::now() < until; ++i) check(i % 10'000);
  const double left = resident_bytes() - empty;
  fmt::print("longest check: {:.1f} ms while growing, {:.1f} ms while reclaiming (at most 10)\n",
             growing * 1000, longest * 1000);
  fmt::print("left after reclaiming: {:.0f} MB\n", left / million);
  return at_one <= 80 && at_ten <= at_one && std::max(growing, longest) <= 0.010 &&
         left < at_one * million;
}

}  // namespace

int main() { return bench::run(measure); }
