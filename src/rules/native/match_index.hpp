#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "rules/native/condition.hpp"

namespace ratewell {

/// Narrows many `match` clauses down to those that a request can fit, so that the cost of matching
/// does not grow with the number of rules.
class MatchIndex {
 public:
  using Positions = absl::InlinedVector<std::size_t, 4>;

  MatchIndex() = default;

  /// Each item has a `match`.
  template <class Item>
  explicit MatchIndex(const std::vector<Item>& items) {
    std::vector<const std::vector<Condition>*> clauses;
    clauses.reserve(items.size());
    for (const Item& item : items) clauses.push_back(&item.match);
    build(clauses);
  }

  /// In order. They still have to be checked.
  [[nodiscard]] Positions candidates(const Attributes& attributes) const;

 private:
  void build(const std::vector<const std::vector<Condition>*>& clauses);

  struct Clauses {
    absl::flat_hash_map<std::string, Positions> by_value;
    absl::flat_hash_map<WildcardSet::Id, Positions> by_wildcard;
    /// The conditions keep it alive.
    const WildcardSet* wildcards = nullptr;
  };

  /// Each clause is under the patterns of one of its attributes, or else among the unindexed.
  absl::flat_hash_map<std::string, Clauses> by_attribute_;
  std::vector<std::size_t> unindexed_;
};

}  // namespace ratewell
