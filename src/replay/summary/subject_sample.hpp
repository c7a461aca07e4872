#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "algorithms/arithmetic.hpp"

namespace ratewell::replay {

/// The highest value of each subject: of all of them up to a capacity, and beyond it of those with
/// the lowest hashes, which are a fair sample.
class SubjectSample {
 public:
  explicit SubjectSample(std::size_t capacity = 200'000) : capacity_(capacity) {}

  void add(std::uint64_t hash, Amount value) {
    if (hash > highest_hash()) return;
    Amount& highest = values_[hash];
    highest = std::max(highest, value);
    while (values_.size() > capacity_) {
      weight_ *= 2;
      absl::erase_if(values_, [this](const auto& entry) { return entry.first > highest_hash(); });
    }
  }

  /// How many subjects each one here stands for.
  [[nodiscard]] std::uint64_t weight() const { return weight_; }
  [[nodiscard]] std::uint64_t subjects() const { return values_.size() * weight_; }
  [[nodiscard]] std::vector<Amount> sorted_values() const {
    std::vector<Amount> values;
    values.reserve(values_.size());
    for (const auto& [hash, value] : values_) values.push_back(value);
    std::ranges::sort(values);
    return values;
  }

 private:
  [[nodiscard]] std::uint64_t highest_hash() const {
    return std::numeric_limits<std::uint64_t>::max() / weight_;
  }

  std::size_t capacity_;
  std::uint64_t weight_ = 1;
  absl::flat_hash_map<std::uint64_t, Amount> values_;
};

}  // namespace ratewell::replay
