#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/result.hpp"

namespace ratewell {

/// Reads an object's fields, and keeps the first fault. A field that is null counts as absent.
class JsonFields {
 public:
  /// `what` names the object in a message. A field that is not `known` is a fault.
  JsonFields(const boost::json::value& object, std::string_view what,
             std::initializer_list<std::string_view> known);

  [[nodiscard]] const boost::json::value* find(std::string_view name) const;
  /// Takes an integer too. Empty if it is absent.
  std::string text(std::string_view name);
  std::optional<std::int64_t> number(std::string_view name, std::int64_t least, std::int64_t most);

  /// The value, or else a default, with the fault kept.
  template <class Value>
  Value take(Result<Value> result) {
    if (result) return std::move(*result);
    refuse(result.failure().message);
    return {};
  }
  void refuse(std::string why);

  [[nodiscard]] const MaybeFailed& failure() const { return failure_; }

 private:
  const boost::json::object* object_;
  MaybeFailed failure_;
};

Result<boost::json::value> parse_json(std::string_view text);

/// A string, or an integer's digits. `name` is for the message.
Result<std::string> scalar_text(const boost::json::value& value, std::string_view name);

// For what another process has written. Whatever is absent or of another type reads as empty.
const boost::json::value& field_in(const boost::json::value& object, std::string_view name);
std::string text_in(const boost::json::value& object, std::string_view name);
std::int64_t number_in(const boost::json::value& object, std::string_view name);
const boost::json::object& object_in(const boost::json::value& object, std::string_view name);
const boost::json::array& array_in(const boost::json::value& object, std::string_view name);

template <class Bytes>
std::string hex_of(const Bytes& bytes) {
  return fmt::format("{:02x}",
                     fmt::join(std::bit_cast<std::array<std::uint8_t, sizeof(Bytes)>>(bytes), ""));
}

template <class Bytes>
Result<Bytes> parse_hex(std::string_view what, const std::string& text) {
  std::array<char, sizeof(Bytes)> bytes{};
  if (text.size() != 2 * bytes.size() || !std::ranges::all_of(text, absl::ascii_isxdigit))
    return bad_request(fmt::format("{} must be {} hexadecimal digits", what, 2 * bytes.size()));
  absl::HexStringToBytes(text).copy(bytes.data(), bytes.size());
  return std::bit_cast<Bytes>(bytes);
}

}  // namespace ratewell
