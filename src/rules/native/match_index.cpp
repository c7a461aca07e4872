#include "rules/native/match_index.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.hpp"

namespace ratewell {
namespace {

using Popularity = absl::flat_hash_map<std::pair<std::string_view, std::string_view>, std::size_t>;

/// The exact condition that fewest clauses share. Thousands may have the same method.
const Condition* most_selective(const std::vector<Condition>& clause,
                                const Popularity& popularity) {
  const Condition* best = nullptr;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const Condition& condition : clause) {
    if (condition.only_values() == nullptr) continue;
    std::size_t shared_with = 0;
    for (const std::string& value : *condition.only_values()) {
      shared_with = std::max(shared_with, popularity.at({condition.attribute(), value}));
    }
    if (shared_with < fewest) std::tie(best, fewest) = std::pair(&condition, shared_with);
  }
  return best;
}

}  // namespace

void MatchIndex::build(const std::vector<const std::vector<Condition>*>& clauses) {
  Popularity popularity;
  for (const auto* clause : clauses) {
    for (const Condition& condition : *clause) {
      if (condition.only_values() == nullptr) continue;
      for (const std::string& value : *condition.only_values())
        ++popularity[{condition.attribute(), value}];
    }
  }
  for (std::size_t position = 0; position < clauses.size(); ++position) {
    const Condition* key = most_selective(*clauses[position], popularity);
    if (key == nullptr) {
      unindexed_.push_back(position);
      continue;
    }
    auto& by_value = by_attribute_[key->attribute()];
    for (const std::string& value : *key->only_values()) by_value[value].push_back(position);
  }
}

MatchIndex::Positions MatchIndex::candidates(const Attributes& attributes) const {
  Positions found(unindexed_.begin(), unindexed_.end());
  if (by_attribute_.empty()) return found;
  const auto add = [&](std::string_view name, std::string_view value) {
    const auto by_value = by_attribute_.find(for_abseil(name));
    if (by_value == by_attribute_.end()) return;
    const auto entry = by_value->second.find(for_abseil(value));
    if (entry != by_value->second.end())
      found.insert(found.end(), entry->second.begin(), entry->second.end());
  };
  for (const auto& [name, value] : attributes.all()) add(name, value);
  for (const std::string& path : attributes.other_paths()) add("path", path);
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace ratewell
