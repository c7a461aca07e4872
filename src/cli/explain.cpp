#include <algorithm>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/one_shot.hpp"
#include "rules/native/resolve.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell::cli {
namespace {

std::string how_it_applies(const RuleSet& rules, const Limit& limit, const PlannedCharge& planned,
                           const Attributes& attributes) {
  if (!planned.missing.empty()) {
    return fmt::format("{} the request, which lacks '{}'", limit.shadow ? "would deny" : "denies",
                       planned.missing);
  }
  std::string subject;
  for (const auto& [name, value] : planned.subject.parts())
    subject += fmt::format("{}{}={}", subject.empty() ? "" : " ", name, printable(value));
  if (subject.empty()) subject = limit.per.empty() ? "everyone" : "all that lack a subject";

  const Demand& demand = planned.charge.demand;
  std::string text =
      fmt::format("{} for {}, at a cost of {}", describe(demand.quota), subject, demand.cost);
  if (!limit.count_from.empty() && !attributes[limit.count_from].empty()) {
    text += fmt::format("; the count is from '{}'", limit.count_from);
  } else if (const FileOverride* chosen = limit.override_for(attributes)) {
    text += "; by the override for " + masked_text(chosen->match, rules);
  }
  if (demand.cost > demand.quota.capacity) text += "; that can never fit";
  if (demand.quota.is_concurrent()) text += "; only to a reservation, or the middleware";
  return limit.shadow ? text + "; in shadow" : text;
}

std::string why_not(const RuleSet& rules, const Limit& limit, const Plan& plan,
                    const Attributes& attributes) {
  const auto skipped = std::ranges::find(plan.skipped, limit.name, &SkippedLimit::name);
  if (skipped != plan.skipped.end()) {
    return attributes[skipped->missing].empty()
               ? fmt::format("the request lacks '{}'", skipped->missing)
               : fmt::format("its '{}' is malformed", skipped->missing);
  }
  if (!limit.unless.empty() && all_hold(limit.unless, attributes, PathFit::every_reading))
    return "it exempts " + masked_text(limit.unless, rules);
  for (const Condition& condition : limit.match) {
    if (condition.holds(attributes, PathFit::any_reading)) continue;
    const std::string_view value = attributes[condition.attribute()];
    return fmt::format("it is for {}, and the request has {}", masked_text({condition}, rules),
                       value.empty() ? "none" : quote(value));
  }
  return "the request names another limit, or brings its own";
}

Exit explain(const Flags& flags) {
  const auto given = rules_from(flags);
  if (!given) throw ConfigError("give --rules FILE");
  const RuleSet& rules = *given->parsed();
  const Request request = request_from(flags, Operation::peek);
  Plan plan;
  Attributes attributes;
  MaybeFailed failure = resolve(rules, Digester(), Operation::peek, request, plan);
  if (!failure) failure = attributes.read(request);
  if (failure) throw ConfigError("a server would refuse this request: " + failure->message);

  fmt::print("{}\n", plan.charges.empty() ? "No limit applies." : "Apply:");
  for (const PlannedCharge& planned : plan.charges) {
    const Limit callers_own{.name = std::string(planned.charge.name), .quota = {}};
    const Limit* limit = rules.find(std::string(planned.charge.limit));
    fmt::print("  {}: {}\n", planned.charge.name,
               how_it_applies(rules, limit != nullptr ? *limit : callers_own, planned, attributes));
  }
  const char* heading = "Do not apply:\n";
  for (const Limit& limit : rules.limits()) {
    const auto is_its = [&](const PlannedCharge& planned) {
      return planned.charge.limit == limit.name;
    };
    if (std::ranges::any_of(plan.charges, is_its)) continue;
    fmt::print("{}  {}: {}\n", std::exchange(heading, ""), limit.name,
               why_not(rules, limit, plan, attributes));
  }
  return Exit::done;
}

}  // namespace

Command explain_command() {
  return {
      .name = "explain",
      .summary = "Say which limits apply to a request, and why the others do not",
      .flags = {{"rules", "FILE", "The limits, in YAML"},
                {"cost", "N", "The request's cost (default 1)", false}},
      .operands = {"attributes", "NAME=VALUE", "The request's attributes"},
      .examples = "  ratewell explain --rules rules.yaml method=POST path=/login ip=203.0.113.7",
      .run = explain};
}

}  // namespace ratewell::cli
