#include "rules/overrides/new_overrides.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "rules/overrides/matched_overrides.hpp"
#include "rules/overrides/selectors.hpp"
#include "rules/request/canonical.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

constexpr std::size_t most_note_bytes = 200;
constexpr std::size_t most_rate_bytes = 64;
constexpr std::size_t most_name_sets = 32;

MaybeFailed check_fields(const OverrideRequest& request) {
  if (request.action > OverrideAction::rate)
    return bad_request("the action is block, exempt or rate");
  if (request.duration && (*request.duration <= Millis::zero() ||
                           *request.duration > std::chrono::floor<Millis>(max_period)))
    return bad_request("an override lasts from 1 ms to 366 days, or until it is lifted");
  if (request.action != OverrideAction::rate) {
    if (request.rate.empty() && !request.burst) return std::nullopt;
    return bad_request(
        fmt::format("'rate' and 'burst' are for the action rate, not {}", name_of(request.action)));
  }
  if (request.rate.empty())
    return bad_request("the action rate needs a 'rate', such as 5000/month");
  if (request.rate.size() > most_rate_bytes) return bad_request("that is too long for a rate");
  if (request.limit.empty()) return bad_request("a rate needs the 'limit' that it is for");
  return std::nullopt;
}

/// An exemption that covers nothing is a mistake, such as `user` for `username`.
MaybeFailed check_reach(const OverrideRecord& record, const RuleSet& rules) {
  const Selector& whom = record.whom;
  // A caller's own limit is in no rule.
  if (record.action != OverrideAction::exempt || whom.range ||
      std::ranges::count(whom.names, "key") > 0 ||
      std::ranges::any_of(rules.limits(),
                          [&](const Limit& limit) { return counts_by(limit, whom); })) {
    return std::nullopt;
  }
  return bad_request(
      fmt::format("no limit counts per {}, so this would exempt nobody; name the limit",
                  fmt::join(whom.names, " or ")));
}

}  // namespace

MaybeFailed misfit_of(const OverrideRecord& record, const RuleSet& rules) {
  if (record.limit.empty()) return std::nullopt;
  const Limit* limit = rules.find(record.limit);
  if (limit == nullptr) return no_such_limit(record.limit, rules);
  if (record.action != OverrideAction::rate) return std::nullopt;
  const auto quota = overridden_quota(record, limit->quota, limit->burst);
  return quota ? MaybeFailed() : quota.failure();
}

Result<NewOverride> make_override(const OverrideRequest& request, const RuleSet& rules,
                                  const OverrideTable& table, std::optional<Selector> whom,
                                  Origin origin) {
  if (auto failure = check_fields(request)) return *failure;
  auto selector = whom ? Result(std::move(*whom)) : make_selector(request.attributes, rules, table);
  if (!selector) return selector.failure();
  OverrideRecord record{.id = id_of(request.action, *selector, request.limit, table),
                        .action = request.action,
                        .whom = std::move(*selector),
                        .limit = request.limit,
                        .rate = readable(trim(request.rate)),
                        .burst = request.burst,
                        .note = readable(trim(request.note))};
  if (record.note.size() > most_note_bytes)
    return bad_request(fmt::format("a note has at most {} bytes", most_note_bytes));
  if (record.limit.empty() && record.whom.attribute_count() == 0)
    return bad_request("an override needs attributes, such as user=alice, or a limit");
  MaybeFailed failure;
  if (origin == Origin::typed)
    failure = record.limit.empty() ? check_reach(record, rules) : misfit_of(record, rules);
  if (!failure && !record.limit.empty()) failure = check_limit_name(record.limit);
  if (failure) return *failure;
  return NewOverride{std::move(record), request.duration};
}

MaybeFailed check_name_sets(std::span<const NewOverride> overrides, const OverrideTable& table) {
  auto sets = table.name_sets();
  for (const NewOverride& each : overrides) {
    if (sets.insert(each.record.whom.names).second && sets.size() > most_name_sets)
      return bad_request(fmt::format(
          "overrides may name {} different sets of attributes, and no more", most_name_sets));
  }
  return std::nullopt;
}

Result<Quota> overridden_quota(const OverrideRecord& record, const Quota& quota,
                               std::optional<Amount> burst) {
  if (record.burst) burst = record.burst;
  if (parse_digits(record.rate)) return with_count(quota, burst, "the rate", record.rate);
  if (quota.is_concurrent())
    return bad_request(fmt::format(
        "'{}' is a concurrency limit, so its rate is a count alone, such as 5", record.limit));

  const auto rate = parse_rate(record.rate);
  if (!rate) return rate.failure();
  if (quota.period != rate->period || (quota.alignment == Alignment::month) != rate->is_month) {
    return bad_request(fmt::format(
        "an override keeps its limit's period, and '{}' is {}; give a count for each {}",
        record.limit, describe(quota), describe_period(quota)));
  }
  return with_count(quota, burst, "the rate", std::to_string(rate->count));
}

std::string describe(const Override& which) {
  std::string text = fmt::format("{} {}", name_of(which.action), which.subject);
  if (!which.limit.empty()) text += " under " + which.limit;
  if (!which.rate.empty()) text += " at " + which.rate;
  if (which.burst) text += fmt::format(", burst {}", *which.burst);
  return readable(text);
}

}  // namespace ratewell
