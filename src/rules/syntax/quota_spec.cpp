#include "rules/syntax/quota_spec.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "algorithms/state_kinds.hpp"
#include "base/text.hpp"

namespace ratewell {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

Algorithm default_algorithm(const QuotaSpec& spec) {
  if (spec.burst) return Algorithm::token_bucket;
  return spec.rate.is_month ? Algorithm::fixed_window : Algorithm::sliding_log;
}

Alignment alignment_of(const QuotaSpec& spec) {
  if (spec.rate.is_month) return Alignment::month;
  if (!spec.aligned) return Alignment::first_request;
  if (spec.rate.period == days(1)) return Alignment::day;
  return spec.rate.period == days(7) ? Alignment::week : Alignment::epoch;
}

MaybeFailed check_burst(const Quota& quota) {
  if (!quota.is_bucket()) {
    return bad_request(fmt::format("burst is for token_bucket and leaky_bucket, not {}",
                                   name_of(quota.algorithm)));
  }
  if (quota.count == 0) return bad_request("a rate of 0 denies everything, and takes no burst");
  if (quota.capacity < 1 || quota.capacity > max_amount) {
    return parse_burst(std::to_string(quota.capacity)).failure();
  }
  const Wide largest = Wide(max_fill_time.count()) * quota.count / quota.period.count();
  if (quota.capacity <= largest) return std::nullopt;
  return bad_request(
      fmt::format("a burst of {} takes over 10 years to refill; at this rate the largest is {}",
                  quota.capacity, static_cast<Amount>(largest)));
}

}  // namespace

Result<Quota> make_quota(const QuotaSpec& spec) {
  const Quota quota{.algorithm = spec.algorithm.value_or(default_algorithm(spec)),
                    .alignment = alignment_of(spec),
                    .count = spec.rate.count,
                    .period = spec.rate.period,
                    .capacity = spec.burst.value_or(spec.rate.count),
                    .zone = spec.zone.value_or(absl::UTCTimeZone())};
  if (quota.algorithm != Algorithm::fixed_window) {
    if (spec.rate.is_month) {
      return bad_request(fmt::format("a calendar month is for fixed_window; for {}, write 30d",
                                     name_of(quota.algorithm)));
    }
    if (spec.aligned) {
      return bad_request(fmt::format("align is not for {}; write 'algorithm: fixed_window'",
                                     name_of(quota.algorithm)));
    }
  }
  if (spec.zone && !quota.follows_calendar()) {
    return bad_request(
        "timezone is for a month, or for one day or week with 'algorithm: fixed_window' and "
        "'align: clock'");
  }
  if (spec.burst) {
    if (auto failure = check_burst(quota)) return *failure;
  }
  return quota;
}

Result<Quota> make_quota(std::string_view rate, std::optional<Algorithm> algorithm,
                         std::optional<Amount> burst) {
  const auto parsed = parse_rate(rate);
  if (!parsed) return parsed.failure();
  return make_quota({.rate = *parsed, .algorithm = algorithm, .burst = burst});
}

Result<Quota> with_count(Quota quota, std::optional<Amount> burst, std::string_view what,
                         std::string_view text) {
  const auto count = parse_whole(what, text, 0, max_amount);
  if (!count) return count.failure();
  quota.count = quota.capacity = *count;
  if (!burst || *count == 0) return quota;
  quota.capacity = *burst;
  if (const auto failure = check_burst(quota))
    return bad_request(fmt::format("{} is {}, and {}", what, *count, failure->message));
  return quota;
}

Result<Quota> with_anchor(Quota quota, std::string_view what, std::string_view text) {
  constexpr std::size_t date_length = std::string_view("2027-01-31").size();
  std::string written(trim(text));
  const bool has_time = written.size() > date_length;
  // RFC 3339 allows the space that databases print.
  if (has_time && written[date_length] == ' ') written[date_length] = 'T';
  absl::Time instant;
  // Abseil would also take "infinite-future".
  if (written.size() < date_length || written[4] != '-' ||
      !absl::ParseTime(has_time ? absl::RFC3339_full : "%Y-%m-%d", written, &instant, nullptr)) {
    return bad_request(
        fmt::format("{} must be a date such as 2027-01-31, or a time such as 2027-01-31T09:30:00Z "
                    "(in a query, write + as %2B); not {}",
                    what, quote(text)));
  }
  const absl::CivilSecond local =
      absl::ToCivilSecond(instant, has_time ? quota.zone : absl::UTCTimeZone());
  quota.anchor = std::chrono::seconds(local - absl::CivilSecond(absl::CivilMonth(local)));
  return quota;
}

Result<Algorithm> parse_algorithm(std::string_view text) {
  std::string name = lower_case(trim(text));
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == ' '; }, '_');
  if (name == "gcra") return Algorithm::token_bucket;
  const auto found = std::ranges::find(algorithm_kinds, name, &StateKind::name);
  if (found != algorithm_kinds.end()) return found->algorithm;
  std::array<std::string_view, algorithm_kinds.size() + 1> algorithm_names;
  *std::ranges::transform(algorithm_kinds, algorithm_names.begin(), &StateKind::name).out = "gcra";
  return bad_request(
      fmt::format("unknown algorithm {}; {}", quote(text), suggest(name, algorithm_names)));
}

Result<absl::TimeZone> parse_time_zone(std::string_view text) {
  const std::string name(trim(text));
  // Abseil would also take a path, or "localtime", which differs from host to host.
  const bool is_plain =
      !name.empty() && absl::ascii_isupper(name.front()) && std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '/' || c == '_' || c == '+' || c == '-';
      });
  absl::TimeZone zone;
  if (name == "Etc/UTC" || lower_case(name) == "utc") return zone;
  if (is_plain && absl::LoadTimeZone(name, &zone)) return zone;
  return bad_request(
      fmt::format("unknown time zone {}; write its IANA name with its capitals, as in "
                  "Europe/Paris, and have tzdata installed",
                  quote(text)));
}

Result<Amount> parse_burst(std::string_view text) {
  return parse_whole("burst", text, 1, max_amount);
}

Result<Amount> parse_cost(std::string_view text) {
  return parse_whole("cost", text, 0, max_amount);
}

Result<OnStoreFailure> parse_on_store_failure(std::string_view text) {
  const auto position = parse_choice("on_store_failure", text, {"local", "allow", "deny"});
  if (!position) return position.failure();
  return static_cast<OnStoreFailure>(*position);
}

std::string_view name_of(Algorithm algorithm) { return kind_of(algorithm).name; }

std::string describe_period(const Quota& quota) {
  if (quota.alignment == Alignment::month) return "month";
  constexpr std::array<std::pair<Micros, std::string_view>, 5> units{
      {{days(1), "day"}, {1h, "hour"}, {1min, "minute"}, {1s, "s"}, {1ms, "ms"}}};
  const auto& [length, name] = *std::ranges::find_if(
      units, [&](const auto& unit) { return quota.period % unit.first == 0us; });
  if (quota.period == length) return std::string(name);
  return fmt::format("{}{}", quota.period / length, length < 1s ? name : name.substr(0, 1));
}

std::string describe(const Quota& quota) {
  if (quota.is_concurrent()) return fmt::format("{} concurrent", quota.count);
  std::string text =
      fmt::format("{}/{} {}", quota.count, describe_period(quota), name_of(quota.algorithm));
  if (quota.is_bucket()) text += fmt::format(", burst {}", quota.capacity);
  if (quota.alignment != Alignment::first_request) text += ", aligned";
  if (quota.zone != absl::UTCTimeZone()) text += " to " + quota.zone.name();
  return text;
}

}  // namespace ratewell
