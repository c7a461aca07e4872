#include "replay/formats/escapes.hpp"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>

#include "base/text.hpp"

namespace ratewell::replay {
namespace {

/// Takes `prefix` and two hexadecimal digits off the front, if they are there.
std::optional<char> take_hex_byte(std::string_view& text, std::string_view prefix) {
  const std::size_t length = prefix.size() + 2;
  if (!text.starts_with(prefix) || text.size() < length) return std::nullopt;
  const char* end = text.data() + length;
  unsigned char byte = 0;
  if (std::from_chars(end - 2, end, byte, 16).ptr != end) return std::nullopt;
  text.remove_prefix(length);
  return static_cast<char>(byte);
}

char take_after_backslash(std::string_view& text) {
  constexpr std::string_view letters = "bfnrtv";
  if (const auto byte = take_hex_byte(text, "x")) return *byte;
  if (const auto byte = take_hex_byte(text, "u00")) return *byte;
  const char letter = text.front();
  text.remove_prefix(1);
  const std::size_t at = letters.find(letter);
  return at == std::string_view::npos ? letter : "\b\f\n\r\t\v"[at];
}

}  // namespace

void append_unescaped(std::string& out, std::string_view text, Escapes escapes) {
  switch (escapes) {
    case Escapes::none:
      out += text;
      break;
    case Escapes::backslash:
      while (!text.empty()) {
        out += take_until(text, "\\");
        if (!text.empty()) out += take_after_backslash(text);
      }
      break;
    case Escapes::hash:
      while (!text.empty()) {
        out += take_until(text, "#");
        if (!text.empty()) out += take_hex_byte(text, "").value_or('#');
      }
      break;
    case Escapes::percent:
      out += percent_decode(text);
      break;
    case Escapes::plus:
      std::ranges::replace_copy(text, std::back_inserter(out), '+', ' ');
      break;
  }
}

}  // namespace ratewell::replay
