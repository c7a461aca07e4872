// Compares a whole check on the memory store under 200,000 overrides with one under none. Of those,
// 10,000 are ranges, and the rest single addresses and users in equal parts.

#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <ratewell/ratewell.hpp>

#include "timing.hpp"

namespace {

constexpr int overrides = 200'000;
constexpr int ranges = 10'000;
constexpr int subjects = 100'000;
constexpr int passes = 3;
constexpr int rounds = 9;

/// Ranges lie below 128.0.0.0, and single addresses end in an odd number. So no request is blocked,
/// though each has blocked neighbours.
std::string address(std::minstd_rand& random, bool is_low, bool is_odd) {
  const auto byte = [&](unsigned values) { return random() % values; };
  return fmt::format("{}.{}.{}.{}", byte(128) + (is_low ? 0 : 128), byte(256), byte(256),
                     (2 * byte(128)) + (is_odd ? 1 : 0));
}

ratewell::Limiter limiter_with(int count) {
  ratewell::Limiter limiter(
      ratewell::Rules::from_yaml("limits: [{name: user, per: user, rate: 1000/day, burst: 1000}]"));
  std::minstd_rand random(std::random_device{}());
  for (int i = 0; i < count; ++i) {
    ratewell::Attribute whom{"user", fmt::format("blocked{}", i)};
    if (i % 2 == 0) whom = {"ip", address(random, /*is_low=*/false, /*is_odd=*/true)};
    if (i < ranges)
      whom = {"ip", fmt::format("{}/{}", address(random, /*is_low=*/true, /*is_odd=*/true),
                                16 + (i % 13))};
    (void)std::get<ratewell::Override>(limiter.set_override({.attributes = {whom}}));
  }
  return limiter;
}

double nanos_for_each(ratewell::Limiter& limiter, const std::vector<ratewell::Request>& requests) {
  const double seconds = bench::seconds_for([&] {
    for (int i = 0; i < passes * subjects; ++i) {
      if (!limiter.check(requests[i % subjects]).allowed()) throw std::runtime_error("denied");
    }
  });
  return seconds * 1e9 / (passes * subjects);
}

bool compare() {
  std::minstd_rand random(std::random_device{}());
  std::vector<ratewell::Request> requests;
  requests.reserve(subjects);
  for (int i = 0; i < subjects; ++i)
    requests.push_back({{{"ip", address(random, /*is_low=*/false, /*is_odd=*/false)},
                         {"user", fmt::format("user{}", i)}}});
  ratewell::Limiter none = limiter_with(0);
  ratewell::Limiter many = limiter_with(overrides);
  std::vector<double> under_none;
  std::vector<double> under_many;
  for (int round = 0; round < rounds; ++round) {
    under_none.push_back(nanos_for_each(none, requests));
    under_many.push_back(nanos_for_each(many, requests));
  }
  bench::report("a check under no overrides, ns", under_none);
  bench::report("a check under 200,000 overrides, ns", under_many);
  return bench::report("ratio (at most 1.5)", bench::ratios(under_many, under_none)) <= 1.5;
}

}  // namespace

int main() { return bench::run(compare); }
