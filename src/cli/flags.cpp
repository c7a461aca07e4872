#include "cli/flags.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::cli {
namespace {

using Unit = std::pair<std::string_view, std::int64_t>;

/// A whole number with one of `units` after it, scaled by that unit and at most `most`.
std::optional<std::int64_t> parse_scaled(std::string_view text, std::initializer_list<Unit> units,
                                         std::int64_t most) {
  const std::string lower = lower_case(trim(text));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789_"), lower.size());
  const auto count = parse_digits(std::string_view(lower).substr(0, digits));
  const auto* unit =
      std::ranges::find(units, trim(std::string_view(lower).substr(digits)), &Unit::first);
  if (!count || unit == units.end() || *count > most / unit->second) return std::nullopt;
  return *count * unit->second;
}

}  // namespace

std::optional<std::string> Flags::text(std::string_view name) const {
  const auto found = values.find(name);
  if (found == values.end()) return std::nullopt;
  return found->second;
}

std::optional<std::int64_t> Flags::number(std::string_view name, std::int64_t least,
                                          std::int64_t most) const {
  const auto given = text(name);
  if (!given) return std::nullopt;
  return parse_whole(fmt::format("--{}", name), *given, least, most).or_throw();
}

std::size_t Flags::choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const {
  const auto given = text(name);
  return given ? parse_choice(fmt::format("--{}", name), *given, choices).or_throw() : 0;
}

std::optional<std::chrono::milliseconds> Flags::duration(std::string_view name) const {
  constexpr std::int64_t hour = 3'600'000;
  const auto given = text(name);
  if (!given) return std::nullopt;
  const auto millis =
      parse_scaled(*given, {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", hour}, {"d", 24 * hour}},
                   hour * 24 * 366);
  if (millis) return std::chrono::milliseconds(*millis);
  throw ConfigError(
      fmt::format("--{} takes a whole number with a unit, such as 250ms, 30s or 5m, "
                  "up to 366d; not {}",
                  name, quote(*given)));
}

std::optional<std::size_t> Flags::bytes(std::string_view name) const {
  constexpr std::int64_t kib = 1024;
  constexpr std::int64_t mib = 1024 * kib;
  constexpr std::int64_t gib = 1024 * mib;
  const auto given = text(name);
  if (!given) return std::nullopt;
  const auto size = parse_scaled(*given,
                                 {{"", 1},
                                  {"k", kib},
                                  {"kb", kib},
                                  {"kib", kib},
                                  {"m", mib},
                                  {"mb", mib},
                                  {"mib", mib},
                                  {"g", gib},
                                  {"gb", gib},
                                  {"gib", gib}},
                                 mib * gib);
  if (size && *size >= kib) return static_cast<std::size_t>(*size);
  throw ConfigError(fmt::format("--{} takes a size from 1KiB, such as 512MiB or 2GiB; not {}", name,
                                quote(*given)));
}

}  // namespace ratewell::cli
