#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <absl/strings/string_view.h>

#include "base/result.hpp"

namespace ratewell {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Debian builds Abseil with a view type of its own.
inline absl::string_view for_abseil(std::string_view text) { return {text.data(), text.size()}; }

/// With every byte outside printable ASCII written as \xNN.
std::string printable(std::string_view text);
/// Hides the user and password, should the text be a URL that was typed in the wrong place.
std::string without_credentials(std::string_view text);
/// A user's text, fit for a message: quoted, shortened, without credentials, in printable ASCII.
std::string quote(std::string_view text);

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

/// Decodes %XX escapes. A percent sign that starts no escape stays as it is.
std::string percent_decode(std::string_view text);

/// Takes the text before `separator` off the front, and the separator with it.
inline std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + separator.size(), text.size()));
  return front;
}

/// Reads decimal digits, which underscores may group. Too many digits give the largest value, so
/// that the caller's range check reports them.
inline std::optional<std::int64_t> parse_digits(std::string_view text) {
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  if (text.empty() || text.front() == '_' || text.back() == '_') return std::nullopt;
  std::int64_t value = 0;
  for (const char digit : text) {
    if (digit == '_') continue;
    if (digit < '0' || digit > '9') return std::nullopt;
    value = value >= largest / 10 ? largest : (value * 10) + (digit - '0');
  }
  return value;
}

/// Reads a whole number from `least` to `most`. `what` names it in the message.
Result<std::int64_t> parse_whole(std::string_view what, std::string_view text, std::int64_t least,
                                 std::int64_t most);

/// The position among `choices` of a word, in any letter case. `what` names it in the message.
Result<std::size_t> parse_choice(std::string_view what, std::string_view text,
                                 std::initializer_list<std::string_view> choices);

/// Ends a message about an unknown word, with the closest known one or else all of them.
std::string suggest(std::string_view word, std::span<const std::string_view> known);

}  // namespace ratewell
