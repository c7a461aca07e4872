#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "ratewell/request.hpp"

namespace ratewell {

class RuleSet;

struct RateOptions {
  std::optional<std::int64_t> burst{};
  std::optional<Algorithm> algorithm{};
};

/// A validated set of limits: immutable and cheap to copy. The factories throw `ConfigError`.
class Rules {
 public:
  /// No limits. Every request then brings its own `key` and `rate`.
  Rules();

  static Rules from_file(const std::filesystem::path& file);
  static Rules from_yaml(std::string_view yaml);
  /// One limit named "default", per `key`, else per `ip`, else per all the request's attributes.
  static Rules from_rate(std::string_view rate, const RateOptions& options = {});

  /// The parsed form, which is private to Ratewell.
  [[nodiscard]] const std::shared_ptr<const RuleSet>& parsed() const { return parsed_; }

 private:
  explicit Rules(RuleSet parsed);

  std::shared_ptr<const RuleSet> parsed_;
};

}  // namespace ratewell
