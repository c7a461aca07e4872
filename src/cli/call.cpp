#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "limiter/store_factory.hpp"
#include "ratewell/limiter.hpp"
#include "wire/decision_json.hpp"
#include "wire/request_fields.hpp"

namespace ratewell::cli {
namespace {

struct Verb {
  Decision (Limiter::*method)(const Request&);
  std::string_view summary;
  std::string_view when_done;
};

// In the order of `Operation`.
constexpr std::array<Verb, 5> verbs{{
    {&Limiter::check, "Decide a request, and charge it if allowed", "allowed"},
    {&Limiter::peek, "Say what check would, and charge nothing", "allowed"},
    {&Limiter::charge, "Record a cost that is already spent", "charged"},
    {&Limiter::refund, "Give a cost back", "refunded"},
    {&Limiter::reset, "Forget a subject", "reset"},
}};

Request request_from(const Flags& flags) {
  RequestFields fields;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (const auto failure = fields.add_pair(name, value)) throw ConfigError(failure->message);
  };
  for (const std::string_view name : {"cost", "limit"}) {
    if (const auto value = flags.text(name)) add(name, *value);
  }
  for (const std::string_view pair : flags.operands) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      throw ConfigError(
          fmt::format("write attributes as NAME=VALUE, as in key=alice; not {}", quote(pair)));
    }
    add(pair.substr(0, equals), pair.substr(equals + 1));
  }
  return std::move(fields).take();
}

std::string seconds(Millis duration) {
  return fmt::format("{}s", static_cast<double>(duration.count()) / 1000);
}

std::string headline(const Verb& verb, const Decision& decision) {
  const auto wait = decision.retry_after();
  if (!wait) return "denied; waiting will not help";
  if (!decision.allowed()) return "denied; retry after " + seconds(*wait);
  if (decision.delay() > Millis::zero()) return "allowed after " + seconds(decision.delay());
  return std::string(verb.when_done);
}

void print_for_people(const Verb& verb, const Decision& decision) {
  fmt::print("{}\n", headline(verb, decision));
  for (const LimitDecision& limit : decision.limits) {
    const char* refusal = limit.shadow ? " (would deny)" : " (denies)";
    if (!limit.missing.empty()) {
      fmt::print("  {}: lacks '{}'{}\n", limit.name, limit.missing, refusal);
      continue;
    }
    fmt::print("  {}: {}{} of {} left, full in {}{}\n", limit.name,
               limit.reason == Reason::lockout ? "locked out, " : "", limit.remaining, limit.limit,
               seconds(limit.reset_after), limit.allowed() ? "" : refusal);
  }
  for (const SkippedLimit& skipped : decision.skipped) {
    fmt::print("  {}: skipped{}\n", skipped.name,
               skipped.error.empty() ? fmt::format(" without '{}'", skipped.missing)
                                     : ": " + skipped.error);
  }
}

std::string why_nothing_applies(const Decision& decision) {
  if (decision.skipped.empty()) return "no limit matches these attributes";
  if (!decision.skipped.back().error.empty()) return decision.skipped.back().error;
  return fmt::format("no limit applies: '{}' needs the attribute '{}'", decision.skipped[0].name,
                     decision.skipped[0].missing);
}

Exit call(const Verb& verb, const Flags& flags) {
  const Request request = request_from(flags);
  const auto rules = rules_from(flags);
  if (!rules && request.rate.empty()) throw ConfigError(std::string(rules_needed));
  const auto wait = flags.duration("wait");
  Options options = options_from(flags);
  if (is_memory_store(options.store)) {
    throw ConfigError(
        "give --store redis://HOST: memory would forget as soon as this command ends");
  }
  options.degrade = false;
  // A failure is reported once, below.
  options.log = [](LogLevel /*level*/, std::string_view /*line*/) {};

  Limiter limiter(rules.value_or(Rules()), options);
  const Decision decision =
      wait ? limiter.acquire(request, *wait) : (limiter.*verb.method)(request);
  if (const Failed* failure = decision.failure()) throw ConfigError(failure->message);
  if (decision.limits.empty()) throw ConfigError(why_nothing_applies(decision));
  if (flags.has("json")) {
    fmt::print("{}\n", to_json(decision));
  } else {
    print_for_people(verb, decision);
  }
  return decision.allowed() ? Exit::done : Exit::denied;
}

}  // namespace

Command call_command(Operation operation) {
  const auto index = static_cast<std::size_t>(operation);
  const Verb& verb = verbs.at(index);
  Command command{
      .name = operation_names.at(index),
      .summary = verb.summary,
      .flags = common_flags_and({
          {"store", "URL", "redis://[user:password@]host[:port][/db]"},
          {"cost", "N", "The request's cost (default 1)", false},
          {"limit", "NAME", "Keep to this one limit", false},
          {"json", "", "Print the decision as JSON", false},
      }),
      .operands = {"attributes", "NAME=VALUE", "The request's attributes"},
      .examples = fmt::format("  ratewell {0} --store redis://localhost --rate 5/minute key=alice\n"
                              "  ratewell {0} --store redis://localhost --rules rules.yaml --limit "
                              "login ip=203.0.113.7",
                              operation_names.at(index)),
      .run = [&verb](const Flags& flags) { return call(verb, flags); }};
  if (operation == Operation::check) {
    command.flags.push_back({"wait", "TIME", "Wait up to this long to be admitted", false});
    command.examples +=
        "\n  ratewell check --store redis://localhost --rate 1/s --wait 30s && ./job";
  }
  return command;
}

}  // namespace ratewell::cli
