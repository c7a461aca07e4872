#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ratewell::cli {

/// What the user gave one command, as text. The typed accessors throw `ConfigError`.
struct Flags {
  /// By long name without dashes. A switch has an empty value.
  std::map<std::string, std::string, std::less<>> values;
  std::vector<std::string> operands;
  std::vector<std::string> command;

  [[nodiscard]] bool has(std::string_view name) const { return values.contains(name); }
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view name, std::int64_t least,
                                                   std::int64_t most) const;
  /// The position of the value among `choices`, of which the first is the default.
  [[nodiscard]] std::size_t choice(std::string_view name,
                                   std::initializer_list<std::string_view> choices) const;
  /// "250ms", "30s", "2m".
  [[nodiscard]] std::optional<std::chrono::milliseconds> duration(std::string_view name) const;
  /// "512MiB", "2G".
  [[nodiscard]] std::optional<std::size_t> bytes(std::string_view name) const;
};

}  // namespace ratewell::cli
