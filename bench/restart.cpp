// Keeps a million subjects on disk, and reports the longest that a check waited while they were
// changed and saved, and how long a new limiter took to load them.

#include <unistd.h>

#include <filesystem>
#include <memory>
#include <stdexcept>

#include <ratewell/ratewell.hpp>

#include "timing.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int subjects = 1'000'000;

bool measure(ratewell::Algorithm algorithm, std::string_view name) {
  const ratewell::Options options{.state_dir = std::filesystem::temp_directory_path() /
                                               fmt::format("ratewell-bench-{}", getpid())};
  const auto rules = ratewell::Rules::from_rate("1000/366d", {.algorithm = algorithm});
  auto limiter = std::make_unique<ratewell::Limiter>(rules, options);

  double longest = 0;
  std::int64_t rounds = 0;
  for (const auto until = std::chrono::steady_clock::now() + 10s;
       std::chrono::steady_clock::now() < until; ++rounds) {
    for (int i = 0; i < subjects; ++i) {
      const ratewell::Request request{.key = fmt::format("user-{}", i)};
      longest = std::max(longest, bench::seconds_for([&] {
                           if (!limiter->check(request).allowed())
                             throw std::runtime_error("denied");
                         }));
    }
  }

  std::vector<double> loads;
  for (int i = 0; i < 3; ++i) {
    limiter.reset();
    loads.push_back(
        bench::seconds_for([&] { limiter = std::make_unique<ratewell::Limiter>(rules, options); }));
    if (limiter->peek({.key = "user-7"}).limits.at(0).remaining != 1000 - rounds)
      throw std::runtime_error("state was lost");
  }
  limiter.reset();
  std::filesystem::remove_all(options.state_dir);
  fmt::print("{}, {} uses each: longest check {:.1f} ms (at most 10)\n", name, rounds,
             longest * 1000);
  return bench::report("seconds to load (under 2)", loads) < 2 && longest <= 0.010;
}

bool measure_both() {
  const bool buckets = measure(ratewell::Algorithm::token_bucket, "token bucket");
  return measure(ratewell::Algorithm::sliding_log, "sliding log") && buckets;
}

}  // namespace

int main() { return bench::run(measure_both); }
