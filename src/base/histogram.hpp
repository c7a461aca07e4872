#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace ratewell {

/// Counts whole numbers in fixed ranges. Thread-safe.
class Histogram {
 public:
  using Bounds = std::array<std::int64_t, 12>;

  static constexpr Bounds microseconds{10,    50,    100,    250,     500,     1'000,
                                       2'500, 5'000, 20'000, 100'000, 250'000, 1'000'000};
  static constexpr Bounds sizes{1, 2, 4, 8, 16, 32, 64, 128, 192, 256, 1'024, 10'000};

  struct Snapshot {
    Bounds bounds{};
    /// One for each upper bound, and one for what is above them all.
    std::array<std::uint64_t, Bounds().size() + 1> counts{};
    std::int64_t sum = 0;
  };

  explicit Histogram(const Bounds& bounds) : bounds_(bounds) {}

  void observe(std::int64_t value) {
    const auto range = std::ranges::lower_bound(bounds_, value) - bounds_.begin();
    counts_.at(range).fetch_add(1, std::memory_order_relaxed);
    sum_.fetch_add(value, std::memory_order_relaxed);
  }

  void add_to(Snapshot& total) const {
    total.bounds = bounds_;
    for (std::size_t i = 0; i < counts_.size(); ++i) total.counts.at(i) += counts_.at(i);
    total.sum += sum_;
  }

  [[nodiscard]] Snapshot snapshot() const {
    Snapshot own;
    add_to(own);
    return own;
  }

 private:
  const Bounds& bounds_;
  std::array<std::atomic<std::uint64_t>, Bounds().size() + 1> counts_{};
  std::atomic<std::int64_t> sum_ = 0;
};

}  // namespace ratewell
