#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "algorithms/quota.hpp"
#include "base/result.hpp"
#include "ratewell/options.hpp"
#include "rules/syntax/rate.hpp"

namespace ratewell {

/// The parts of a quota as a user gives them, before defaults and checks.
struct QuotaSpec {
  Rate rate;
  std::optional<Algorithm> algorithm{};
  std::optional<Amount> burst{};
  bool aligned = false;
  std::optional<absl::TimeZone> zone{};
};

Result<Quota> make_quota(const QuotaSpec& spec);
Result<Quota> make_quota(std::string_view rate, std::optional<Algorithm> algorithm,
                         std::optional<Amount> burst);

/// The same quota with the count in `text`. `what` names that in a message.
Result<Quota> with_count(Quota quota, std::optional<Amount> burst, std::string_view what,
                         std::string_view text);
/// The same monthly quota, renewing on the day and at the time in `text`.
Result<Quota> with_anchor(Quota quota, std::string_view what, std::string_view text);

Result<Algorithm> parse_algorithm(std::string_view text);
Result<absl::TimeZone> parse_time_zone(std::string_view text);
Result<Amount> parse_burst(std::string_view text);
Result<Amount> parse_cost(std::string_view text);
Result<OnStoreFailure> parse_on_store_failure(std::string_view text);

std::string_view name_of(Algorithm algorithm);

/// As a rate has it: "minute", "10s".
std::string describe_period(const Quota& quota);

/// For people: "100/s token_bucket, burst 200".
std::string describe(const Quota& quota);

}  // namespace ratewell
