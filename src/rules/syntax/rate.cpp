#include "rules/syntax/rate.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <utility>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

constexpr Micros nominal_month = days(30);

struct Unit {
  Micros length;
  /// The first is the one that messages suggest.
  std::array<std::string_view, 6> spellings;
};

constexpr std::array<Unit, 7> units{{
    {1ms, {"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"}},
    {1s, {"second", "s", "sec", "secs", "seconds"}},
    {1min, {"minute", "m", "min", "mins", "minutes"}},
    {1h, {"hour", "h", "hr", "hrs", "hours"}},
    {days(1), {"day", "d", "days"}},
    {days(7), {"week", "w", "wk", "weeks"}},
    {nominal_month, {"month", "mo", "months"}},
}};

constexpr std::array<std::string_view, 6> count_nouns{"",     "r",       "req",
                                                      "reqs", "request", "requests"};

/// Splits "1_000 requests" into what looks like its number and the word after it.
std::pair<std::string_view, std::string_view> split_number(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789_.,'+- \t"), text.size());
  return {trim(text.substr(0, end)), trim(text.substr(end))};
}

Result<Rate> parse_period(std::string_view text) {
  const auto [number, word] = split_number(text);
  if (word.empty()) return bad_request("the period needs a unit, as in 5/minute or 5/10s");
  if (word == "y" || word == "year" || word == "years") {
    return bad_request("a year has no fixed length; write 365d");
  }
  const auto* unit = std::ranges::find_if(units, [name = word](const Unit& candidate) {
    return std::ranges::find(candidate.spellings, name) != candidate.spellings.end();
  });
  if (unit == units.end()) {
    std::array<std::string_view, units.size()> names;
    std::ranges::transform(units, names.begin(), [](const Unit& u) { return u.spellings[0]; });
    return bad_request(fmt::format("unknown unit {}; {}", quote(word), suggest(word, names)));
  }

  const auto multiple = number.empty() ? 1 : parse_digits(number);
  if (!multiple) {
    return bad_request("the period must be a whole number of its unit; write 1500ms for 1.5s");
  }
  const bool is_month = unit->length == nominal_month;
  if (is_month && *multiple != 1) {
    return bad_request("only a single month follows the calendar; write days, as in 90d");
  }
  if (*multiple == 0 || *multiple > max_period / unit->length) {
    return bad_request("the period must be from 1 ms to 366 days");
  }
  return Rate{.period = *multiple * unit->length, .is_month = is_month};
}

/// The same rate with a whole count: "1/2s" for 0.5 a second.
std::optional<std::string> without_fraction(std::string_view number, Micros period) {
  constexpr std::size_t most_places = 6;
  const std::size_t point = number.find_first_of(".,");
  if (point == std::string_view::npos || number.size() - point - 1 > most_places) return {};
  const auto scaled =
      parse_digits(std::string(number.substr(0, point)).append(number.substr(point + 1)));
  if (!scaled || *scaled > max_amount) return {};
  Amount scale = 1;
  for (std::size_t place = point + 1; place < number.size(); ++place) scale *= 10;
  const Amount common = std::gcd(*scaled, scale);
  if (scale / common > max_period / period) return {};
  const Micros longer = period * (scale / common);
  const auto unit = std::find_if(units.rbegin() + 1, units.rend(),
                                 [&](const Unit& u) { return longer % u.length == 0us; });
  return fmt::format("{}/{}{}", *scaled / common, longer / unit->length,
                     unit->spellings[unit->length == 1ms ? 0 : 1]);
}

std::string how_to_write(std::string_view number, std::string_view period_text, Micros period) {
  const std::string digits =
      absl::StrReplaceAll(std::string(number), {{",", ""}, {".", ""}, {"'", ""}, {" ", ""}});
  const std::size_t last_mark = number.find_last_of(",.' ");
  const bool looks_grouped = last_mark != std::string_view::npos &&
                             number.size() - last_mark == 4 && !digits.starts_with('0') &&
                             parse_digits(digits).has_value();
  if (looks_grouped) {
    return fmt::format("the count takes no separator but '_'; for {0}, write {0}/{1}", digits,
                       period_text);
  }
  if (const auto whole = without_fraction(number, period)) {
    return fmt::format("the count must be a whole number; write {}", *whole);
  }
  return "it must start with a whole number, as in 5/minute";
}

/// Text pasted from a page often carries no-break spaces.
std::string plain(std::string_view text) {
  return absl::StrReplaceAll(lower_case(text), {{"\xC2\xA0", " "}});
}

Result<Rate> parse_plain(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::size_t divider = slash != std::string_view::npos ? slash : text.find("per");
  if (divider == std::string_view::npos) {
    return bad_request("write a count and a period, as in 5/minute or '100 per 10 minutes'");
  }
  if (text.find('/', divider + 1) != std::string_view::npos ||
      text.find(" per ", divider + 1) != std::string_view::npos) {
    return bad_request(
        "a limit has one rate; for two, write two limits, as in [{name: monthly, rate: "
        "2000/month}, {name: burst, rate: 30/second}]");
  }
  const std::string_view period_text = trim(text.substr(divider + (divider == slash ? 1 : 3)));
  auto rate = parse_period(period_text);
  if (!rate) return rate;

  const auto [number, noun] = split_number(text.substr(0, divider));
  if (std::ranges::find(count_nouns, noun) == count_nouns.end()) {
    return bad_request("the count must be plain digits, as in 5000/minute");
  }
  const auto count = parse_digits(number);
  if (!count) return bad_request(how_to_write(number, period_text, rate->period));
  if (*count > max_amount) return bad_request(fmt::format("the largest count is {}", max_amount));
  rate->count = *count;
  return rate;
}

}  // namespace

std::string describe_duration(Micros length) {
  if (length < 1s)
    return fmt::format("{}ms", std::chrono::ceil<std::chrono::milliseconds>(length).count());
  length = std::chrono::round<std::chrono::seconds>(length);
  // From a second to a day.
  const auto* unit = &units[1];
  while (unit->length < days(1) && (unit + 1)->length <= length) ++unit;
  std::string text = fmt::format("{}{}", length / unit->length, unit->spellings[1]);
  const Unit& smaller = *(unit - 1);
  if (const auto rest = length % unit->length / smaller.length; rest > 0)
    text += fmt::format(" {}{}", rest, smaller.spellings[1]);
  return text;
}

Result<Micros> parse_duration(std::string_view what, std::string_view text) {
  const auto parsed = parse_period(plain(text));
  if (parsed && !parsed->is_month) return parsed->period;
  return bad_request(fmt::format(
      "{} takes a whole number with a unit, such as 30s, 15m, 2h or 1d, up to 366d; not {}", what,
      quote(text)));
}

Result<Rate> parse_rate(std::string_view text) {
  auto rate = parse_plain(plain(text));
  if (rate) return rate;
  return bad_request(fmt::format("rate {}: {}", quote(text), rate.failure().message));
}

}  // namespace ratewell
