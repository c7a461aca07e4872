#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "replay/formats/escapes.hpp"
#include "replay/formats/variables.hpp"

namespace ratewell::replay {

/// The parts of one line, as they were logged. They point into it.
class Fields {
 public:
  /// Nothing if the format has no such field, or the line ended before it.
  [[nodiscard]] const std::optional<std::string_view>& operator[](Role role) const {
    return values_[static_cast<std::size_t>(role)];
  }

  /// The first of a role that has a value counts.
  void add(Role role, std::string_view value, std::string_view header = {}) {
    if (role == Role::header) {
      headers.emplace_back(header, value);
    } else if (role == Role::time_part) {
      time_parts.append(value).append(" ");
    } else if (auto& kept = values_[static_cast<std::size_t>(role)]; !kept || is_blank(*kept)) {
      kept = value;
    }
  }

  /// Keeps the memory, for the next line.
  void clear() {
    values_.fill(std::nullopt);
    headers.clear();
    time_parts.clear();
    escapes = Escapes::none;
    has_every_header = has_underscores_for_dashes = false;
  }

  /// As logs write a value that was not there.
  static bool is_blank(std::string_view value) { return value.empty() || value == "-"; }

  /// Names and values.
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  /// Each with a space after it.
  std::string time_parts;
  Escapes escapes = Escapes::none;
  bool has_every_header = false;
  /// In the headers' names, as nginx's variables have.
  bool has_underscores_for_dashes = false;

 private:
  std::array<std::optional<std::string_view>, role_count> values_{};
};

}  // namespace ratewell::replay
