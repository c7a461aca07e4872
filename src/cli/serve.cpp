#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/logging.hpp"
#include "limiter/store_factory.hpp"
#include "ratewell/decision.hpp"
#include "rules/native/rule_set.hpp"
#include "server/server.hpp"

namespace ratewell::cli {
namespace {

constexpr std::int64_t most_threads = 256;
constexpr std::int64_t most_threads_by_default = 8;

HostPort listen_address(std::string_view flag, const std::string& text) {
  if (auto address = HostPort::parse(trim(text))) return *address;
  throw ConfigError(fmt::format(
      "--{} takes host:port, such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface; not {}",
      flag, quote(text)));
}

std::vector<Endpoint> endpoints_from(const Flags& flags) {
  const bool has_tls = flags.has("tls-cert");
  if (!has_tls && (flags.has("tls-key") || flags.has("tls-client-ca") || flags.has("tls-only"))) {
    throw ConfigError("TLS needs --tls-cert");
  }
  std::array<bool, service_names.size()> uses_tls{};
  const std::string chosen = flags.text("tls-only").value_or("http,grpc,resp");
  for (std::string_view rest = chosen; !rest.empty();) {
    uses_tls.at(
        parse_choice("--tls-only", take_until(rest, ","), {"http", "grpc", "resp"}).or_throw()) =
        has_tls;
  }
  std::vector<Endpoint> endpoints;
  for (std::size_t i = 0; i < service_names.size(); ++i) {
    const auto service = static_cast<Service>(i);
    const auto text = flags.text(service_names.at(i));
    if (!text && service != Service::http) continue;
    endpoints.push_back({service,
                         listen_address(service_names.at(i), text.value_or("127.0.0.1:8080")),
                         uses_tls.at(i)});
  }
  return endpoints;
}

Millis timeout(const Flags& flags, std::string_view name, Millis otherwise) {
  const Millis given = flags.duration(name).value_or(otherwise);
  if (given == Millis::zero()) throw ConfigError(fmt::format("--{} must be above 0", name));
  return given;
}

/// Keeps some files back for Redis and the rules.
std::size_t connections_possible(std::size_t threads) {
  const std::size_t files = raise_limit_on_open_files();
  return files - std::min(files / 2, 64 * (threads + 1));
}

ServerOptions server_options_from(const Flags& flags) {
  const auto cores =
      std::clamp<std::int64_t>(std::thread::hardware_concurrency(), 1, most_threads_by_default);
  ServerOptions options{
      .endpoints = endpoints_from(flags),
      .tls = {flags.text("tls-client-ca").value_or(""), flags.text("tls-cert").value_or(""),
              flags.text("tls-key").value_or("")},
      .threads = static_cast<std::size_t>(flags.number("threads", 1, most_threads).value_or(cores)),
      .admin_token = std::string(trim(environment_variable("RATEWELL_ADMIN_TOKEN"))),
      .trusted_proxies = trusted_proxies_from(flags),
      .headers = static_cast<HeaderStyle>(flags.choice("headers", {"ietf", "legacy", "none"})),
      .has_dashboard = flags.choice("dashboard", {"on", "off"}) == 0};
  options.max_delay = flags.duration("max-delay").value_or(options.max_delay);

  ClientLimits& clients = options.clients;
  clients.client_timeout = timeout(flags, "client-timeout", clients.client_timeout);
  clients.idle_timeout = timeout(flags, "idle-timeout", clients.idle_timeout);
  clients.max_connections = std::min<std::size_t>(
      flags.number("max-connections", 1, 10'000'000).value_or(clients.max_connections),
      connections_possible(options.threads));
  return options;
}

RuleSources rule_sources_from(const Flags& flags) {
  const bool replaces_envoys = flags.has("envoy-config") || flags.has("grpc");
  if (replaces_envoys && !flags.has("store") && !environment_variable("REDIS_URL").empty()) {
    throw ConfigError(
        "REDIS_URL is set, but Ratewell does not read it, and each replica would count alone; "
        "give --store redis://HOST:PORT, or --store memory if that is what you want");
  }
  RuleSources sources{.file = rules_file_from(flags), .envoy_folder = flags.text("envoy-config")};
  if (!sources.file) sources.fixed = rules_from(flags).value_or(Rules());
  return sources;
}

/// Empty for none.
std::filesystem::path state_dir_from(const Flags& flags, const Log& log) {
  if (const auto given = flags.text("state-dir")) {
    if (trim(*given).empty()) throw ConfigError("--state-dir takes a folder, or none");
    return lower_case(trim(*given)) == "none" ? "" : *given;
  }
  // systemd lists its folders with colons.
  if (const std::string list = environment_variable("STATE_DIRECTORY"); !list.empty())
    return list.substr(0, list.find(':'));
  if (const std::filesystem::path xdg = environment_variable("XDG_STATE_HOME"); xdg.is_absolute())
    return xdg / "ratewell";
  std::filesystem::path home = environment_variable("HOME");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started
  if (const passwd* user = getpwuid(getuid()); home.empty() && user != nullptr) home = user->pw_dir;
  if (!home.empty()) return home / ".local/state/ratewell";
  log(LogLevel::warning,
      "there is no home folder, so a restart will hand out fresh quota; give --state-dir");
  return {};
}

std::string url_of(const Endpoint& endpoint) {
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

Exit serve(const Flags& flags) {
  const RuleSources rules = rule_sources_from(flags);
  const ServerOptions server_options = server_options_from(flags);
  Options options = options_from(flags);
  const Log log = options.log =
      make_log(static_cast<LogFormat>(flags.choice("log-format", {"text", "json"})));
  if (is_memory_store(options.store)) {
    options.state_dir = state_dir_from(flags, log);
  } else if (flags.text("state-dir")) {
    log(LogLevel::warning, "--state-dir is not used, since the state is in Redis");
  }

  // Blocked before any thread starts, so that they all leave these signals to `sigwait`.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
  // A limit on the size of files is then a full disk, and not our end.
  (void)std::signal(SIGXFSZ, SIG_IGN);

  Server server(rules, options, server_options);
  std::vector<std::string> urls;
  for (const Endpoint& endpoint : server.endpoints()) urls.push_back(url_of(endpoint));
  log(LogLevel::info, fmt::format("listening on {}", fmt::join(urls, " and ")));
  log(LogLevel::info, fmt::format("try: curl -i -X POST '{}/v1/check?{}'", urls.front(),
                                  sample_query(*server.rules().status().rules->native.parsed())));
  if (server_options.has_dashboard) log(LogLevel::info, fmt::format("watch: {}/", urls.front()));

  for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGHUP;) {
    server.rules().reload_now();
  }
  log(LogLevel::info, "stopping");
  return Exit::done;
}

}  // namespace

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Answer over HTTP, Envoy's gRPC protocol and the Redis protocol",
      .flags = common_flags_and({
          {"http", "ADDR", "host:port to listen on (default 127.0.0.1:8080)"},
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
          {"max-delay", "TIME", "The longest that forward auth holds a request (default 10s)"},
          {"headers", "STYLE", "The RateLimit fields: ietf (default), legacy or none"},
          {"dashboard", "SWITCH", "on (default), or off to serve no page and keep no subject"},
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
