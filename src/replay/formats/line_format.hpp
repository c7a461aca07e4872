#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "replay/formats/fields.hpp"

namespace ratewell::replay {

/// Where a line stopped fitting a format.
struct Mismatch {
  /// Null at the very start.
  const Variable* variable = nullptr;
  std::string_view rest;
};

/// The one reader of lines of text. It reads from left to right, and never goes back.
class LineFormat {
 public:
  /// `description` is text and variables, as in nginx's log_format.
  static Result<LineFormat> parse(std::string_view description, Escapes escapes);

  /// Overwrites `fields`. Once it has the time, the client and the request, a line may end or go
  /// on in another way.
  std::optional<Mismatch> read(std::string_view line, Fields& fields) const;

  [[nodiscard]] bool has(Role role) const;
  [[nodiscard]] bool has_forwarded_for() const;
  /// That of its time parts, together.
  [[nodiscard]] const std::string& time_layout() const { return time_layout_; }

 private:
  struct Step {
    Variable variable;
    /// The text that follows the value.
    std::string until{};
    bool is_quoted = false;
  };

  MaybeFailed add(Variable variable);
  [[nodiscard]] std::size_t width_of(std::size_t index, std::string_view rest) const;
  [[nodiscard]] std::size_t width_of_agent(std::size_t index, std::string_view rest) const;

  std::string start_;
  std::vector<Step> steps_;
  /// How many of the steps a line must have.
  std::size_t needed_ = 0;
  std::string time_layout_;
  Escapes escapes_ = Escapes::none;
};

}  // namespace ratewell::replay
