#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ratewell/rules.hpp"
#include "rules/envoy/config.hpp"

namespace ratewell {

/// All the rules that a server has at one time.
struct RuleBook {
  Rules native;
  envoy::Config envoy{};

  [[nodiscard]] std::size_t limit_count() const;
  /// The same on servers with the same rules.
  [[nodiscard]] std::string version() const;

  /// Every name that a decision can have.
  [[nodiscard]] std::set<std::string> limit_names() const;
};

/// Where they come from.
struct RuleSources {
  /// Used if there is no file.
  Rules fixed{};
  std::optional<std::filesystem::path> file{};
  std::optional<std::filesystem::path> envoy_folder{};
  envoy::Settings envoy_settings{};

  [[nodiscard]] std::vector<std::filesystem::path> files() const;
  /// Throws `ConfigError`.
  [[nodiscard]] std::shared_ptr<const RuleBook> load() const;
};

}  // namespace ratewell
