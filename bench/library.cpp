// Compares a token bucket check on the memory store with the least that any limiter could do: read
// the clock, and update a hash map under a mutex. Both go round the same 100,000 keys.

#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <unordered_map>

#include <ratewell/ratewell.hpp>

#include "timing.hpp"

namespace {

constexpr int key_count = 100'000;
constexpr int passes = 5;
constexpr int round_count = 21;

class BareMap {
 public:
  void check(const ratewell::Request& request) {
    const auto now = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    seen_[request.key] = now;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::chrono::steady_clock::time_point> seen_;
};

template <class Check>
double nanos_for_each(const std::vector<ratewell::Request>& requests, int threads,
                      const Check& check) {
  const auto work = [&](int thread) {
    for (int i = 0; i < passes * key_count; ++i) {
      check(requests[(i + (thread * key_count / threads)) % key_count]);
    }
  };
  const double seconds = bench::seconds_for([&] {
    std::vector<std::jthread> running(threads);
    for (int i = 0; i < threads; ++i) running[i] = std::jthread(work, i);
  });
  return seconds * 1e9 / (threads * passes * key_count);
}

bool compare() {
  std::vector<ratewell::Request> requests(key_count);
  for (int i = 0; i < key_count; ++i)
    requests[i].key = fmt::format("user-{}", i * 7919 % key_count);
  BareMap map;
  ratewell::Limiter limiter(ratewell::Rules::from_rate("1000/day", {.burst = 1000}));
  const auto check = [&](const ratewell::Request& request) {
    if (!limiter.check(request).allowed()) throw std::runtime_error("a check was denied");
  };

  std::vector<double> bare;
  std::vector<double> one;
  std::vector<double> two;
  for (int round = 0; round < round_count; ++round) {
    bare.push_back(nanos_for_each(requests, 1, [&](const auto& request) { map.check(request); }));
    one.push_back(nanos_for_each(requests, 1, check));
    two.push_back(nanos_for_each(requests, 2, check));
  }
  bench::report("clock and map, ns", bare);
  bench::report("Limiter::check, ns", one);
  bench::report("decisions of two threads, to one's", bench::ratios(one, two));
  return bench::report("check, to clock and map (at most 3)", bench::ratios(one, bare)) <= 3;
}

}  // namespace

int main() { return bench::run(compare); }
