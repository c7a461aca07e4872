#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/envoy_environment.hpp"
#include "ratewell/error.hpp"
#include "ratewell/rules.hpp"
#include "rules/envoy/config.hpp"
#include "rules/native/likely_mistakes.hpp"
#include "rules/native/rule_set.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "store/footprint.hpp"

namespace ratewell::cli {
namespace {

std::string counted(std::size_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string size_text(std::size_t bytes) {
  return bytes < 1000 ? fmt::format("{} bytes", bytes) : fmt::format("{} KB", (bytes + 500) / 1000);
}

void print_footprint(const Limit& limit) {
  Quota largest = limit.quota;
  for (const FileOverride& each : limit.overrides)
    largest.count = std::max(largest.count, each.quota.count);
  if (!limit.count_from.empty()) largest.count = max_amount;
  const Footprint most = most_for_a_subject(largest);
  fmt::print("    a subject takes up to {} in memory, or {} in Redis\n",
             size_text(most.bytes_in_process), size_text(most.bytes_in_redis));
}

Exit validate(const Flags& flags) {
  if (flags.operands.size() != 1)
    throw ConfigError("give one rules file, or one folder of Envoy's");
  if (std::error_code ignored; std::filesystem::is_directory(flags.operands[0], ignored)) {
    const envoy::Config config =
        envoy::load_config(flags.operands[0], envoy_settings_from_environment());
    fmt::print("valid: {} in {}\n", counted(config.rule_count, "limit"),
               counted(config.domains.size(), "domain"));
    if (const auto warning = config.warning()) fmt::print("warning: {}\n", *warning);
    return Exit::done;
  }
  const Rules rules = Rules::from_file(flags.operands[0]);
  const auto& limits = rules.parsed()->limits();
  fmt::print("valid: {}\n", counted(limits.size(), "limit"));
  for (const Limit& limit : limits) {
    fmt::print("  {}: {}\n", limit.name, describe(limit));
    if (!limit.match.empty()) fmt::print("    for {}\n", masked_text(limit.match, *rules.parsed()));
    if (!limit.unless.empty())
      fmt::print("    unless {}\n", masked_text(limit.unless, *rules.parsed()));
    for (const FileOverride& each : limit.overrides)
      fmt::print("    or {} for {}\n", describe(each.quota),
                 masked_text(each.match, *rules.parsed()));
    print_footprint(limit);
  }
  for (const Limit& limit : limits) {
    for (const std::string& mistake : likely_mistakes(limit)) fmt::print("warning: {}\n", mistake);
  }
  if (const auto warning = rules.parsed()->warning()) fmt::print("warning: {}\n", *warning);
  return Exit::done;
}

}  // namespace

Command validate_command() {
  return {.name = "validate",
          .summary = "Check a rules file, and list its limits",
          .operands = {"file", "FILE", "The rules, or a folder of envoyproxy/ratelimit's"},
          .examples = "  ratewell validate rules.yaml\n  ratewell validate config/",
          .run = validate};
}

}  // namespace ratewell::cli
