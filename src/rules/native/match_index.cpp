#include "rules/native/match_index.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.hpp"

namespace ratewell {
namespace {

/// How many clauses have each pattern.
class Popularity {
 public:
  void count(const Condition& condition) {
    for (const std::string& value : condition.exact_values())
      ++values_[{condition.attribute(), value}];
    for (const auto id : condition.wildcard_ids()) ++wildcards_[{condition.attribute(), id}];
  }

  /// Of its most popular pattern.
  [[nodiscard]] std::size_t of(const Condition& condition) const {
    std::size_t most = 0;
    for (const std::string& value : condition.exact_values())
      most = std::max(most, values_.at({condition.attribute(), value}));
    for (const auto id : condition.wildcard_ids())
      most = std::max(most, wildcards_.at({condition.attribute(), id}));
    return most;
  }

 private:
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, std::size_t> values_;
  absl::flat_hash_map<std::pair<std::string_view, WildcardSet::Id>, std::size_t> wildcards_;
};

/// The condition that fewest clauses share. Thousands may have the same method.
const Condition* most_selective(const std::vector<Condition>& clause,
                                const Popularity& popularity) {
  const Condition* best = nullptr;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const Condition& condition : clause) {
    if (condition.has_ranges()) continue;
    const std::size_t shared_with = popularity.of(condition);
    if (shared_with < fewest) std::tie(best, fewest) = std::pair(&condition, shared_with);
  }
  return best;
}

}  // namespace

void MatchIndex::build(const std::vector<const std::vector<Condition>*>& clauses) {
  Popularity popularity;
  for (const auto* clause : clauses) {
    for (const Condition& condition : *clause) popularity.count(condition);
  }
  for (std::size_t position = 0; position < clauses.size(); ++position) {
    const Condition* key = most_selective(*clauses[position], popularity);
    if (key == nullptr) {
      unindexed_.push_back(position);
      continue;
    }
    Clauses& under = by_attribute_[key->attribute()];
    for (const std::string& value : key->exact_values()) under.by_value[value].push_back(position);
    for (const auto id : key->wildcard_ids()) under.by_wildcard[id].push_back(position);
    if (key->wildcard_set() != nullptr) under.wildcards = key->wildcard_set();
  }
}

MatchIndex::Positions MatchIndex::candidates(const Attributes& attributes) const {
  Positions found(unindexed_.begin(), unindexed_.end());
  if (by_attribute_.empty()) return found;
  const auto add_from = [&](const auto& positions, const auto& pattern) {
    const auto entry = positions.find(pattern);
    if (entry != positions.end())
      found.insert(found.end(), entry->second.begin(), entry->second.end());
  };
  const auto add = [&](std::string_view name, std::string_view value) {
    const auto under = by_attribute_.find(for_abseil(name));
    if (under == by_attribute_.end()) return;
    const Clauses& clauses = under->second;
    add_from(clauses.by_value, for_abseil(value));
    if (clauses.wildcards == nullptr) return;
    for (const auto id : attributes.fitting(*clauses.wildcards, value))
      add_from(clauses.by_wildcard, id);
  };
  for (const auto& [name, value] : attributes.all()) add(name, value);
  for (const std::string& path : attributes.other_paths()) add("path", path);
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace ratewell
