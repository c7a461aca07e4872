#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "base/ip_address.hpp"
#include "base/result.hpp"
#include "rules/request/attributes.hpp"

namespace ratewell {

/// Whether a path that routers disagree on must fit in any of its readings, or in all.
enum class PathFit : std::uint8_t { any_reading, every_reading };

/// One attribute of a `match` or `unless`, with its patterns. Any pattern may fit.
class Condition {
 public:
  explicit Condition(std::string attribute) : attribute_(std::move(attribute)) {}

  MaybeFailed add_pattern(std::string_view text);

  [[nodiscard]] const std::string& attribute() const { return attribute_; }
  /// As they were written.
  [[nodiscard]] const std::vector<std::string>& patterns() const { return patterns_; }
  /// The only values that fit. Null if there is a wildcard or a range.
  [[nodiscard]] const absl::flat_hash_set<std::string>* only_values() const {
    return wildcards_.empty() && ranges_.empty() ? &exact_ : nullptr;
  }
  /// False if the attribute is missing.
  [[nodiscard]] bool holds(const Attributes& attributes, PathFit path_fit) const;

 private:
  [[nodiscard]] bool fits(std::string_view value) const;

  std::string attribute_;
  absl::flat_hash_set<std::string> exact_;
  std::vector<std::string> wildcards_;
  std::vector<IpRange> ranges_;
  std::vector<std::string> patterns_;
};

bool all_hold(const std::vector<Condition>& conditions, const Attributes& attributes,
              PathFit path_fit);

/// `*` stands for any text, and nothing else is special.
bool fits_wildcard(std::string_view pattern, std::string_view text);

}  // namespace ratewell
