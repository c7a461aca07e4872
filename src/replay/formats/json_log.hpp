#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "replay/formats/fields.hpp"

namespace ratewell::replay {

/// A log of JSON objects. A key within an object is written "outer.inner".
struct JsonFormat {
  struct Key {
    Key(std::string_view key, std::string_view variable_name)
        : path(key), variable(variable_named(variable_name)) {}
    std::string_view path;
    Variable variable;
  };

  std::string_view name;
  /// A line with any of these keys is in this format.
  std::vector<std::string_view> marks;
  /// Of several for one thing, the best is first.
  std::vector<Key> keys;
  /// Starts the keys that are headers.
  std::string_view header_prefix{};
  bool has_every_header = false;
};

/// The texts and numbers of a line of JSON, as far as it can be read.
class JsonLine {
 public:
  void read(std::string_view line);

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::optional<std::string_view> find(std::string_view path) const;
  [[nodiscard]] bool is_in(const JsonFormat& format) const;
  /// They are valid until the next `read`.
  void add_fields(const JsonFormat& format, Fields& fields) const;

 private:
  /// Paths and values.
  std::vector<std::pair<std::string, std::string>> values_;
  bool is_whole_ = false;
};

}  // namespace ratewell::replay
