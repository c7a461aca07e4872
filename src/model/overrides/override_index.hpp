#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "model/overrides/override_record.hpp"

namespace ratewell {

using OverrideCandidates = absl::InlinedVector<SharedOverride, 2>;

/// The hint of a request's values for these names. Nothing if it lacks one.
using HintOf = absl::FunctionRef<std::optional<std::uint64_t>(std::span<const std::string> names)>;

/// Finds a request's overrides with a few hash look-ups, however many there are.
class OverrideIndex {
 public:
  void add(const SharedOverride& record);
  void remove(const SharedOverride& record);

  /// Adds all that match, and rarely another with the same hint.
  void find(const std::optional<IpAddress>& ip, HintOf hint_of, OverrideCandidates& found) const;

  /// Each set of attributes that some override names, besides a range.
  [[nodiscard]] std::set<std::vector<std::string>> name_sets() const;

 private:
  /// The overrides that name the same attributes.
  struct Group {
    std::vector<std::string> names;
    bool has_ranges = false;
    std::size_t size = 0;
  };

  std::vector<Group>::iterator group_of(const Selector& whom);
  void note_prefix(const IpRange& range);
  void find_ranges(std::uint64_t hint, const IpAddress& ip, OverrideCandidates& found) const;
  void find_key(std::uint64_t key, OverrideCandidates& found) const;

  std::vector<Group> groups_;
  absl::flat_hash_map<std::uint64_t, absl::InlinedVector<SharedOverride, 1>> by_key_;
  // Which lengths of prefix to try. One that is no longer used only costs a look-up.
  /// For each IPv4 /16, a bit for each length.
  std::vector<std::uint64_t> v4_prefixes_;
  std::set<int> v6_prefixes_;
};

}  // namespace ratewell
