#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"
#include "model/overrides/override_table.hpp"
#include "model/plan.hpp"
#include "model/subject.hpp"
#include "rules/envoy/config.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell::envoy {

/// What decisions and metrics call a limit that a descriptor brings with it.
inline constexpr std::string_view descriptors_own_limit = "override";

/// What stores call every limit of a configuration.
inline constexpr std::string_view state_name = "@envoy";

struct Descriptor {
  std::vector<std::pair<std::string_view, std::string_view>> entries;
  std::optional<Quota> own_limit{};
  Amount cost = 1;
  bool is_refund = false;
};

struct DescriptorRequest {
  std::string_view domain;
  std::vector<Descriptor> descriptors;
  Millis max_delay{};
};

/// What became of one descriptor.
struct Match {
  /// Positions in the plan.
  absl::InlinedVector<std::size_t, 2> charges;
  bool is_unlimited = false;
  /// What a reply calls its limit, if not the plan's name.
  std::optional<std::string_view> given_name;
};

struct Resolution {
  Plan plan;
  /// One for each descriptor.
  std::vector<Match> matches;
};

/// Judges by `config` if it has the domain, and otherwise by `rules`. Under `config`, the only
/// overrides that hold are blocks by address.
Result<Resolution> resolve(const Config& config, const RuleSet& rules, const Digester& digest,
                           const DescriptorRequest& asked,
                           const OverrideTable* overrides = nullptr);

}  // namespace ratewell::envoy
