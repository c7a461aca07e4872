#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "algorithms/quota.hpp"
#include "base/wildcard_set.hpp"
#include "model/plan.hpp"
#include "rules/envoy/settings.hpp"

// The configuration of envoyproxy/ratelimit.

namespace ratewell::envoy {

struct Unit {
  std::string_view name;
  Micros length;
  /// In the protocol.
  int number;
};

/// From short to long.
inline constexpr std::array<Unit, 7> units{{{"second", std::chrono::seconds(1), 1},
                                            {"minute", std::chrono::minutes(1), 2},
                                            {"hour", std::chrono::hours(1), 3},
                                            {"day", std::chrono::days(1), 4},
                                            {"week", std::chrono::days(7), 7},
                                            {"month", std::chrono::days(30), 5},
                                            {"year", std::chrono::days(365), 6}}};

/// envoyproxy/ratelimit's only algorithm: fixed windows, aligned to the epoch.
Quota aligned_window(Amount count, const Unit& unit);

/// A `rate_limit`, with its descriptor's flags.
struct Rule {
  /// Nothing if it is unlimited.
  std::optional<Quota> quota;
  /// As it was written, which is how `replaces` refers to it.
  std::string given_name;
  /// The given name, or else the domain and keys. Values may identify someone, so they stay out.
  std::string shown_name;
  std::vector<std::string> replaces;
  Role role = Role::enforced;
  bool charges_after = false;
};

/// A domain, or a descriptor within one.
struct Node {
  struct Children {
    absl::flat_hash_map<std::string, std::unique_ptr<Node>> by_value;
    /// Those of `by_value` whose value has a `*`, by their ids, which follow the file's order.
    std::vector<const Node*> patterns;
    WildcardSet wildcards;
  };

  /// Empty for one that takes any value.
  std::string value;
  bool shares_threshold = false;
  std::optional<Rule> rule;
  absl::flat_hash_map<std::string, Children> by_key;

  /// The exact value, else the first pattern that fits, else the one with only the key.
  [[nodiscard]] const Node* child(std::string_view key, std::string_view actual) const;
};

struct Config {
  Settings settings;
  absl::flat_hash_map<std::string, Node> domains;
  /// The rules' shown names, which need not be unique, with the quotas of each for people.
  std::map<std::string, std::set<std::string>> names;
  std::size_t rule_count = 0;
  /// A hash of its files and settings.
  std::uint64_t version = 0;

  [[nodiscard]] std::optional<std::string> warning() const;
};

/// Every file under a folder, in order, but for hidden ones and editors' backups.
std::vector<std::filesystem::path> config_files(const std::filesystem::path& folder);

/// Call it once, after the last `add_domain`.
void compile_patterns(Config& config);

// These throw `ConfigError`.
void add_domain(Config& config, std::string_view yaml, std::string source);
Config load_config(const std::filesystem::path& folder, const Settings& settings);

}  // namespace ratewell::envoy
