#include <algorithm>
#include <csignal>
#include <thread>

#include <fmt/format.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "ratewell/decision.hpp"
#include "rules/rule_set.hpp"
#include "server/server.hpp"

namespace ratewell::cli {
namespace {

constexpr std::int64_t most_threads = 256;
constexpr std::int64_t most_threads_by_default = 8;

HostPort listen_address(const std::string& text) {
  if (auto address = HostPort::parse(trim(text))) return *address;
  throw ConfigError(fmt::format(
      "--http takes host:port, such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface; not {}",
      quote(text)));
}

Millis timeout(const Flags& flags, std::string_view name, Millis otherwise) {
  const Millis given = flags.duration(name).value_or(otherwise);
  if (given == Millis::zero()) throw ConfigError(fmt::format("--{} must be above 0", name));
  return given;
}

ServerOptions server_options_from(const Flags& flags) {
  const std::int64_t cores = std::thread::hardware_concurrency();
  const Timeouts defaults;
  return {.http = listen_address(flags.text("http").value_or("127.0.0.1:8080")),
          .threads = static_cast<std::size_t>(
              flags.number("threads", 1, most_threads)
                  .value_or(std::clamp<std::int64_t>(cores, 1, most_threads_by_default))),
          .admin_token = std::string(trim(environment_variable("RATEWELL_ADMIN_TOKEN"))),
          .timeouts = {.client = timeout(flags, "client-timeout", defaults.client),
                       .idle = timeout(flags, "idle-timeout", defaults.idle)}};
}

Log make_log() {
  auto logger = spdlog::stderr_logger_mt("ratewell");
  logger->set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  return [logger](LogLevel level, std::string_view line) {
    logger->log(level == LogLevel::info ? spdlog::level::info : spdlog::level::warn, "{}", line);
  };
}

/// A query that the first limit judges.
std::string sample_query(const RuleSet& rules) {
  if (rules.limits().empty()) return "key=alice&rate=5/minute";
  const Limit& limit = rules.limits().front();
  std::vector<std::string> pairs;
  if (!limit.match.empty()) pairs.push_back("limit=" + limit.name);
  for (const Fallbacks& names : limit.per) {
    pairs.push_back(names[0] + (names[0] == "ip" ? "=203.0.113.7" : "=alice"));
  }
  return fmt::format("{}", fmt::join(pairs, "&"));
}

Exit serve(const Flags& flags) {
  const Rules rules = rules_from(flags).value_or(Rules());
  const ServerOptions server_options = server_options_from(flags);
  Options options = options_from(flags);
  const Log log = options.log = make_log();

  // Blocked before any thread starts, so that they all leave these signals to `sigwait`.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);

  const Server server(rules, options, server_options);
  const std::string url = "http://" + server.http_address().text();
  log(LogLevel::info, fmt::format("listening on {}", url));
  log(LogLevel::info,
      fmt::format("try: curl -i -X POST '{}/v1/check?{}'", url, sample_query(*rules.parsed())));

  int received = 0;
  sigwait(&stop_signals, &received);
  log(LogLevel::info, "stopping");
  return Exit::done;
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "Answer over HTTP",
          .flags = common_flags_and({
              {"http", "ADDR", "host:port to listen on (default 127.0.0.1:8080)"},
              {"threads", "N", "Event loops (default: one for each core, up to 8)"},
              {"on-store-failure", "POLICY",
               "For limits that do not say: local (default), allow or deny"},
              {"nodes", "N",
               "Servers sharing the limits; each takes 1/N while Redis fails (default 1)"},
              {"max-memory", "SIZE", "Where the memory store stops taking subjects (default 1GiB)"},
              {"client-timeout", "TIME",
               "For a client to send a request or take a reply (default 10s)"},
              {"idle-timeout", "TIME", "For an unused connection (default 2m)"},
          }),
          .examples = R"(  ratewell serve --rate 100/minute
  ratewell serve --rules rules.yaml --store redis://localhost --http 0.0.0.0:8080

Every flag is also RATEWELL_<FLAG> in the environment, as in RATEWELL_STORE_TIMEOUT.
RATEWELL_ADMIN_TOKEN guards refund and reset. RATEWELL_KEY_SECRET keys the digests in Redis.)",
          .run = serve};
}

}  // namespace ratewell::cli
