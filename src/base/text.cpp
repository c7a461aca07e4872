#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <vector>

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ratewell {
namespace {

constexpr std::size_t longest_quote = 64;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (const unsigned char byte : text) {
    if (absl::ascii_isprint(byte)) {
      shown += static_cast<char>(byte);
    } else {
      shown += fmt::format("\\x{:02x}", byte);
    }
  }
  return shown;
}

std::string without_credentials(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  const std::size_t at = text.rfind('@');
  if (at == std::string_view::npos || scheme_end > at) return std::string(text);
  return fmt::format("{}://***{}", text.substr(0, scheme_end), text.substr(at));
}

std::string quote(std::string_view text) {
  const std::string safe = without_credentials(text);
  return fmt::format("'{}{}'", printable(safe.substr(0, longest_quote)),
                     safe.size() > longest_quote ? "..." : "");
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  absl::AsciiStrToLower(&lower);
  return lower;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      std::from_chars(text.data() + i + 1, text.data() + i + 3, byte, 16);
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

Result<std::int64_t> parse_whole(std::string_view what, std::string_view text, std::int64_t least,
                                 std::int64_t most) {
  const auto value = parse_digits(trim(text));
  if (value && *value >= least && *value <= most) return *value;
  return bad_request(fmt::format("{} must be a whole number from {} to {}, not {}", what, least,
                                 most, quote(text)));
}

Result<std::size_t> parse_choice(std::string_view what, std::string_view text,
                                 std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, lower_case(trim(text)));
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  return bad_request(fmt::format("{} cannot be {}; {}", what, quote(text), suggest(text, choices)));
}

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t most_listed = 16;
  const std::string typed = lower_case(word.substr(0, longest_quote));
  std::string_view closest;
  std::size_t distance_to_beat = typed.size() < 3 ? 2 : 3;
  for (const std::string_view candidate : known) {
    if (const auto distance = edit_distance(typed, candidate); distance < distance_to_beat) {
      closest = candidate;
      distance_to_beat = distance;
    }
  }
  if (!closest.empty()) return fmt::format("did you mean '{}'?", closest);
  return fmt::format("expected one of: {}{}",
                     fmt::join(known.first(std::min(known.size(), most_listed)), ", "),
                     known.size() > most_listed ? ", ..." : "");
}

}  // namespace ratewell
