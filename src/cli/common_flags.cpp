#include "cli/common_flags.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "limiter/store_factory.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell::cli {

std::vector<FlagSpec> common_flags_and(std::initializer_list<FlagSpec> own) {
  static const std::string algorithm_help = [] {
    std::string names;
    for (const StateKind& kind : algorithm_kinds)
      names.append(names.empty() ? "" : ", ").append(kind.name);
    return "For --rate: " + names;
  }();
  std::vector<FlagSpec> flags{
      {"rules", "FILE", "The limits, in YAML"},
      {"rate", "RATE", "One limit, such as 5/minute, per key or else ip"},
      {"algorithm", "NAME", algorithm_help},
      {"burst", "N", "For --rate: a bucket's capacity"},
      {"store", "URL",
       "memory (default), redis://[user:password@]host[:port][/db], rediss://, "
       "redis+sentinel://host:port,host:port/name or unix:///path"},
      {"store-password-file", "FILE", "Redis's password, read again when it changes"},
      {"store-ca", "FILE", "For rediss://: the authorities to trust (default: the system's)"},
      {"store-cert", "FILE", "For rediss://: a client certificate"},
      {"store-key", "FILE", "For rediss://: its private key"},
      {"sentinel-user", "NAME", "The Sentinels' own user"},
      {"sentinel-password", "TEXT", "The Sentinels' own password"},
      {"clock", "WHOSE", "store (default), or local where Redis forbids TIME in scripts"},
      {"prefix", "TEXT", "Starts every Redis key (default ratewell:)"},
      {"store-timeout", "TIME", "How long Redis may stay silent (default 250ms)"},
  };
  for (const FlagSpec& flag : own) {
    const auto shared = std::ranges::find(flags, flag.name, &FlagSpec::name);
    (shared != flags.end() ? *shared : flags.emplace_back()) = flag;
  }
  return flags;
}

std::optional<std::string> rules_file_from(const Flags& flags) {
  if (flags.has("rules") && flags.has("rate"))
    throw ConfigError("give --rules or --rate, not both");
  if (!flags.has("rate") && (flags.has("algorithm") || flags.has("burst"))) {
    throw ConfigError("--algorithm and --burst go with --rate; a rules file has keys for them");
  }
  return flags.text("rules");
}

std::optional<Rules> rules_from(const Flags& flags) {
  if (const auto file = rules_file_from(flags)) return Rules::from_file(*file);
  const auto rate = flags.text("rate");
  if (!rate) return std::nullopt;
  RateOptions options{.burst = flags.number("burst", 1, max_amount)};
  if (const auto name = flags.text("algorithm")) {
    options.algorithm = parse_algorithm(*name).or_throw();
  }
  return Rules::from_rate(*rate, options);
}

std::vector<IpRange> parse_ranges(std::string_view flag, std::string_view list) {
  std::vector<IpRange> ranges;
  for (std::string_view rest = list; ranges.empty() || !rest.empty();) {
    ranges.push_back(IpRange::parse(take_until(rest, ",")).or_throw(fmt::format("--{}: ", flag)));
  }
  return ranges;
}

std::vector<IpRange> trusted_proxies_from(const Flags& flags) {
  return parse_ranges("trusted-proxy", flags.text("trusted-proxy").value_or("127.0.0.0/8,::1"));
}

Options options_from(const Flags& flags) {
  Options options;
  options.store = flags.text("store").value_or(options.store);
  options.prefix = flags.text("prefix").value_or(options.prefix);
  options.store_timeout = flags.duration("store-timeout").value_or(options.store_timeout);
  options.max_memory = flags.bytes("max-memory").value_or(options.max_memory);
  options.password_file = flags.text("store-password-file").value_or("");
  options.sentinel_user = flags.text("sentinel-user").value_or("");
  options.sentinel_password = flags.text("sentinel-password").value_or("");
  options.tls = {flags.text("store-ca").value_or(""), flags.text("store-cert").value_or(""),
                 flags.text("store-key").value_or("")};
  options.nodes = flags.number("nodes", 1, most_nodes).value_or(options.nodes);
  if (const auto policy = flags.text("on-store-failure")) {
    options.on_store_failure = parse_on_store_failure(*policy).or_throw();
  }
  const bool local_clock = flags.choice("clock", {"store", "local"}) == 1;
  if (local_clock && !is_memory_store(options.store))
    options.clock = std::make_shared<SystemClock>();
  return options;
}

}  // namespace ratewell::cli
