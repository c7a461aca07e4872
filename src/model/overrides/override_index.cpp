#include "model/overrides/override_index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/hash/hash.h>

namespace ratewell {
namespace {

constexpr std::size_t v4_blocks = 65'536;

std::size_t block_of(const IpAddress& v4) {
  return (std::size_t{256} * v4.bytes()[0]) + v4.bytes()[1];
}

std::uint64_t key_of(std::uint64_t hint, const IpRange& range) {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(range.base().bytes());
  return absl::HashOf(hint, halves[0], halves[1], range.prefix(), range.base().is_v4());
}

std::uint64_t key_of(const Selector& whom) {
  return whom.range ? key_of(whom.values.hint, *whom.range) : whom.values.hint;
}

}  // namespace

void OverrideIndex::add(const SharedOverride& record) {
  const Selector& whom = record->whom;
  auto group = group_of(whom);
  if (group == groups_.end()) group = groups_.insert(group, {whom.names, whom.range.has_value()});
  ++group->size;
  if (whom.range) note_prefix(*whom.range);
  by_key_[key_of(whom)].push_back(record);
}

void OverrideIndex::remove(const SharedOverride& record) {
  const auto entry = by_key_.find(key_of(record->whom));
  entry->second.erase(std::ranges::find(entry->second, record));
  if (entry->second.empty()) by_key_.erase(entry);
  if (const auto group = group_of(record->whom); --group->size == 0) groups_.erase(group);
  if (groups_.empty()) *this = {};
}

void OverrideIndex::find(const std::optional<IpAddress>& ip, HintOf hint_of,
                         OverrideCandidates& found) const {
  for (const Group& group : groups_) {
    const auto hint = group.names.empty() ? 0 : hint_of(group.names);
    if (!hint) continue;
    if (!group.has_ranges) {
      find_key(*hint, found);
    } else if (ip) {
      find_ranges(*hint, *ip, found);
    }
  }
}

std::set<std::vector<std::string>> OverrideIndex::name_sets() const {
  std::set<std::vector<std::string>> sets;
  for (const Group& group : groups_) sets.insert(group.names);
  return sets;
}

std::vector<OverrideIndex::Group>::iterator OverrideIndex::group_of(const Selector& whom) {
  return std::ranges::find_if(groups_, [&](const Group& group) {
    return group.names == whom.names && group.has_ranges == whom.range.has_value();
  });
}

void OverrideIndex::note_prefix(const IpRange& range) {
  const auto prefix = static_cast<unsigned>(range.prefix());
  if (!range.base().is_v4()) {
    v6_prefixes_.insert(range.prefix());
    return;
  }
  v4_prefixes_.resize(v4_blocks);
  const std::size_t covered = std::max<std::size_t>(v4_blocks >> prefix, 1);
  for (std::uint64_t& lengths : std::span(v4_prefixes_).subspan(block_of(range.base()), covered))
    lengths |= std::uint64_t{1} << prefix;
}

void OverrideIndex::find_ranges(std::uint64_t hint, const IpAddress& ip,
                                OverrideCandidates& found) const {
  if (!ip.is_v4()) {
    for (const int prefix : v6_prefixes_) find_key(key_of(hint, {ip, prefix}), found);
  } else if (!v4_prefixes_.empty()) {
    for (std::uint64_t lengths = v4_prefixes_[block_of(ip)]; lengths != 0; lengths &= lengths - 1)
      find_key(key_of(hint, {ip, std::countr_zero(lengths)}), found);
  }
}

void OverrideIndex::find_key(std::uint64_t key, OverrideCandidates& found) const {
  if (const auto entry = by_key_.find(key); entry != by_key_.end())
    found.insert(found.end(), entry->second.begin(), entry->second.end());
}

}  // namespace ratewell
