#pragma once

#include <cstdint>
#include <memory>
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
  /// Puts its wildcards in the set of all those for its attribute. `holds` needs that compiled.
  void join(const std::shared_ptr<WildcardSet>& set);

  [[nodiscard]] const absl::flat_hash_set<std::string>& exact_values() const { return exact_; }
  [[nodiscard]] const WildcardSet::Ids& wildcard_ids() const { return wildcard_ids_; }
  [[nodiscard]] const WildcardSet* wildcard_set() const { return wildcard_set_.get(); }
  [[nodiscard]] bool has_ranges() const { return !ranges_.empty(); }
  /// False if the attribute is missing.
  [[nodiscard]] bool holds(const Attributes& attributes, PathFit path_fit) const;

 private:
  [[nodiscard]] bool fits(std::string_view value, const Attributes& attributes) const;

  std::string attribute_;
  absl::flat_hash_set<std::string> exact_;
  std::vector<std::string> wildcards_;
  std::shared_ptr<const WildcardSet> wildcard_set_;
  /// In order.
  WildcardSet::Ids wildcard_ids_;
  std::vector<IpRange> ranges_;
  std::vector<std::string> patterns_;
};

bool all_hold(const std::vector<Condition>& conditions, const Attributes& attributes,
              PathFit path_fit);

}  // namespace ratewell
