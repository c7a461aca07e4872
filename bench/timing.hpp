#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <functional>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace bench {

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

/// Prints the median with the range, and returns it.
inline double report(std::string_view what, const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  fmt::print("{:52} {:9.2f} ({:.2f} to {:.2f})\n", what, median(values), least, most);
  return median(values);
}

/// The machine's speed drifts, so each round is compared with its neighbour.
inline std::vector<double> ratios(std::vector<double> of, const std::vector<double>& to) {
  std::ranges::transform(of, to, of.begin(), std::divides());
  return of;
}

/// The exit status for a benchmark that returns whether it met its targets.
inline int run(const std::function<bool()>& benchmark) try {
  return benchmark() ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

}  // namespace bench
