#include <csignal>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/logging.hpp"
#include "cli/server_setup.hpp"
#include "limiter/store_factory.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell::cli {
namespace {

/// State belongs to the first address, and so to none if the system picks the port.
std::filesystem::path state_folder_of(const HostPort& address, const std::filesystem::path& root) {
  if (root.empty() || (address.port == 0 && !address.is_unix_socket())) return {};
  if (!address.is_unix_socket()) return root / fmt::format("{}_{}", address.host, address.port);
  return root / ("unix" + absl::StrReplaceAll(address.host, {{"%", "%25"}, {"/", "%2F"}}));
}

std::string url_of(const Endpoint& endpoint) {
  if (endpoint.address.is_unix_socket()) return "unix:" + endpoint.address.host;
  constexpr std::array<std::string_view, 3> schemes{"http", "grpc", "redis"};
  return fmt::format("{}{}://{}", schemes.at(static_cast<std::size_t>(endpoint.service)),
                     endpoint.uses_tls ? "s" : "", endpoint.address.text());
}

/// A query that the first limit judges.
std::string sample_query(const RuleSet& rules) {
  if (rules.limits().empty()) return "key=alice&rate=5/minute";
  const Limit& limit = rules.limits().front();
  std::vector<std::string> pairs;
  if (!limit.match.empty()) pairs.push_back("limit=" + limit.name);
  for (const AttributeChoice& names : limit.per) {
    pairs.push_back(names[0] + (names[0] == "ip" ? "=203.0.113.7" : "=alice"));
  }
  if (const auto* cost = std::get_if<std::string>(&limit.cost)) pairs.push_back(*cost + "=1");
  return fmt::format("{}", fmt::join(pairs, "&"));
}

void log_how_to_reach(Server& server, bool has_dashboard, const Log& log) {
  std::vector<std::string> urls;
  for (const Endpoint& endpoint : server.endpoints()) urls.push_back(url_of(endpoint));
  log(LogLevel::info, fmt::format("listening on {}", fmt::join(urls, " and ")));

  const HostPort& first = server.endpoints().front().address;
  const std::string target = first.is_unix_socket()
                                 ? fmt::format("--unix-socket '{}' 'http://localhost", first.host)
                                 : "'" + urls.front();
  log(LogLevel::info, fmt::format("try: curl -i -X POST {}/v1/check?{}'", target,
                                  sample_query(*server.rules().status().rules->native.parsed())));
  if (has_dashboard && !first.is_unix_socket())
    log(LogLevel::info, fmt::format("watch: {}/", urls.front()));
}

/// Serves on while proxies hear of the stop, unless another signal says to stop now.
void give_notice(Server& server, sigset_t signals, const Log& log) {
  const std::chrono::milliseconds delay = server.announce_stop();
  if (delay == std::chrono::milliseconds::zero()) return;
  log(LogLevel::info,
      fmt::format("failing health checks, and serving for {} ms more (--stop-delay)",
                  delay.count()));
  sigdelset(&signals, SIGHUP);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(delay);
  const timespec wait{.tv_sec = seconds.count(),
                      .tv_nsec = std::chrono::nanoseconds(delay - seconds).count()};
  sigtimedwait(&signals, nullptr, &wait);
}

Exit serve(const Flags& flags) {
  const RuleSources rules = rule_sources_from(flags);
  ServerOptions server_options = server_options_from(flags);
  Options options = options_from(flags);
  const auto log_format = static_cast<LogFormat>(flags.choice("log-format", {"text", "json"}));
  const Log log = options.log = make_log(log_format);
  server_options.audit = make_audit(log_format);
  if (is_memory_store(options.store)) {
    options.state_dir =
        state_folder_of(server_options.endpoints.front().address, state_dir_from(flags, log));
  } else if (flags.text("state-dir")) {
    log(LogLevel::warning, "--state-dir is not used, since the state is in Redis");
  }

  const sigset_t signals = block_signals();
  Server server(rules, options, server_options);
  log_how_to_reach(server, server_options.has_dashboard, log);

  int received = 0;
  while (sigwait(&signals, &received) == 0 && received == SIGHUP) server.rules().reload_now();
  if (received == SIGTERM) give_notice(server, signals, log);
  log(LogLevel::info, "stopping");
  return Exit::done;
}

}  // namespace

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Answer over HTTP, Envoy's gRPC protocol and the Redis protocol",
      .flags = common_flags_and({
          {"http", "ADDR",
           "host:port or unix:PATH to listen on; may be repeated (default 127.0.0.1:8080)", true,
           true},
          {"socket-mode", "MODE", "Who may use a Unix socket (default 0600)"},
          {"grpc", "ADDR", "host:port for Envoy's rate limit service (default: off)"},
          {"resp", "ADDR", "host:port for CL.THROTTLE in the Redis protocol (default: off)"},
          {"envoy-config", "DIR", "A folder of envoyproxy/ratelimit's YAML files"},
          {"tls-cert", "FILE", "Serve TLS with this certificate"},
          {"tls-key", "FILE", "Its private key"},
          {"tls-client-ca", "FILE", "Require client certificates from these authorities"},
          {"tls-only", "LIST", "Keep TLS to some of http, grpc and resp", true, true},
          {"trusted-proxy", "CIDR",
           "Who may use forward auth and vouch for a client's address; repeat or use commas "
           "(default: loopback)",
           true, true},
          {"client-header", "NAME",
           "A CDN's header with the client's address, believed if every hop is a trusted proxy"},
          {"client-header-from", "CIDR",
           "Believe that header from these ranges, and no others; repeat or use commas", true,
           true},
          {"max-delay", "TIME", "The longest that forward auth holds a request (default 10s)"},
          {"stop-delay", "TIME",
           "After SIGTERM, fail health checks and serve on for this long (default: 3s if anything "
           "checks, or else 0s)"},
          {"headers", "STYLE", "The RateLimit fields: ietf (default), legacy or none"},
          {"dashboard", "SWITCH", "on (default), or off to serve no page and keep no subject"},
          {"decision-log", "FILE",
           "Write a JSON line for each denial; - is standard output (default: off)"},
          {"log-format", "FORMAT", "text (default) or json"},
          {"max-connections", "N", "Beyond this, idle connections are closed (default 20000)"},
          {"threads", "N", "Event loops (default: one for each core, up to 8)"},
          {"on-store-failure", "POLICY",
           "For limits that do not say: local (default), allow or deny"},
          {"nodes", "N",
           "Servers sharing the limits; each takes its share while Redis fails (default: counted)"},
          {"max-memory", "SIZE",
           "The most for state; at that, the least used is forgotten (default 1GiB)"},
          {"state-dir", "DIR",
           "Where the memory store is kept, or none (default ~/.local/state/ratewell)"},
          {"client-timeout", "TIME",
           "For a client to send a request or take a reply (default 10s)"},
          {"idle-timeout", "TIME", "For an unused connection (default 2m)"},
      }),
      .examples = R"(  ratewell serve --rate 100/minute
  ratewell serve --rules rules.yaml --store redis://localhost --http 0.0.0.0:8080
  ratewell serve --envoy-config config/ --store redis://localhost --grpc 0.0.0.0:8081
  ratewell serve --resp 127.0.0.1:6380

A rules file is read again when it changes, and on SIGHUP.
Every flag is also RATEWELL_<FLAG> in the environment, as in RATEWELL_STORE_TIMEOUT.
RATEWELL_ADMIN_TOKEN guards refund, reset and the dashboard.
RATEWELL_KEY_SECRET keys the digests in Redis.)",
      .run = serve};
}

}  // namespace ratewell::cli
