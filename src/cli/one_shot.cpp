#include "cli/one_shot.hpp"

#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common_flags.hpp"
#include "limiter/store_factory.hpp"
#include "rules/native/resolve.hpp"
#include "wire/request_fields.hpp"

namespace ratewell::cli {
namespace {

std::string seconds(Millis duration) {
  return fmt::format("{}s", static_cast<double>(duration.count()) / 1000);
}

std::string headline(std::string_view when_done, const Decision& decision) {
  const auto wait = decision.retry_after();
  if (!wait) return decision.is_blocked ? "blocked" : "denied; waiting will not help";
  if (decision.is_blocked) return "blocked; retry after " + seconds(*wait);
  if (!decision.allowed()) return "denied; retry after " + seconds(*wait);
  if (decision.delay() > Millis::zero()) return "allowed after " + seconds(decision.delay());
  return std::string(when_done);
}

std::string why_nothing_applies(const Decision& decision) {
  if (decision.skipped.empty()) return "no limit matches these attributes";
  if (!decision.skipped.back().error.empty()) return decision.skipped.back().error;
  if (decision.skipped[0].missing == missing_reservation)
    return fmt::format("'{}' is a concurrency limit; use 'ratewell run'", decision.skipped[0].name);
  return fmt::format("no limit applies: '{}' needs the attribute '{}'", decision.skipped[0].name,
                     decision.skipped[0].missing);
}

}  // namespace

std::pair<std::string_view, std::string_view> split_attribute(std::string_view word) {
  const std::size_t equals = word.find('=');
  if (equals == std::string_view::npos) {
    throw ConfigError(
        fmt::format("write attributes as NAME=VALUE, as in key=alice; not {}", quote(word)));
  }
  return {word.substr(0, equals), word.substr(equals + 1)};
}

Request request_from(const Flags& flags, Operation operation) {
  RequestFields fields;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (const auto failure = fields.add_pair(name, value, operation))
      throw ConfigError(failure->message);
  };
  for (const std::string_view name : {"cost", "limit", "ttl"}) {
    if (const auto value = flags.text(name)) add(name, *value);
  }
  for (const std::string_view pair : flags.operands) {
    const auto [name, value] = split_attribute(pair);
    add(name, value);
  }
  return std::move(fields).take();
}

Limiter one_shot_limiter(const Flags& flags, const Request& request) {
  const auto rules = rules_from(flags);
  if (!rules && request.rate.empty()) throw ConfigError(std::string(rules_needed));
  Options options = options_from(flags);
  if (is_memory_store(options.store)) {
    throw ConfigError(
        "give --store redis://HOST: memory would forget as soon as this command ends");
  }
  options.degrade = false;
  // A failure is reported once, by the command.
  options.log = [](LogLevel /*level*/, std::string_view /*line*/) {};
  return Limiter(rules.value_or(Rules()), options);
}

void expect_judged(const Decision& decision) {
  if (const Failed* failure = decision.failure()) throw ConfigError(failure->message);
  if (decision.is_blocked || std::ranges::any_of(decision.skipped, &SkippedLimit::is_exempt))
    return;
  if (decision.limits.empty()) throw ConfigError(why_nothing_applies(decision));
}

void print_for_people(std::FILE* out, std::string_view when_done, const Decision& decision) {
  fmt::print(out, "{}\n", headline(when_done, decision));
  for (const LimitDecision& limit : decision.limits) {
    const char* refusal = limit.shadow ? " (would deny)" : " (denies)";
    if (!limit.missing.empty()) {
      fmt::print(out, "  {}: lacks '{}'{}\n", limit.name, limit.missing, refusal);
      continue;
    }
    fmt::print(out, "  {}: {}{} of {} left{}{}\n", limit.name,
               limit.reason == Reason::lockout ? "locked out, " : "", limit.remaining, limit.limit,
               limit.concurrent ? "" : ", full in " + seconds(limit.reset_after),
               limit.allowed() ? "" : refusal);
  }
  for (const SkippedLimit& skipped : decision.skipped) {
    if (skipped.is_exempt) {
      fmt::print(out, "  {}: exempt\n", skipped.name);
      continue;
    }
    fmt::print(out, "  {}: skipped{}\n", skipped.name,
               skipped.error.empty() ? fmt::format(" without '{}'", skipped.missing)
                                     : ": " + skipped.error);
  }
}

}  // namespace ratewell::cli
