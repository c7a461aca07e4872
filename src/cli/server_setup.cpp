#include "cli/server_setup.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/common_flags.hpp"
#include "cli/envoy_environment.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell::cli {
namespace {

constexpr std::int64_t most_threads = 256;
constexpr std::int64_t most_threads_by_default = 8;

HostPort listen_address(Service service, std::string_view text) {
  constexpr std::string_view unix_scheme = "unix:";
  if (service == Service::http && text.starts_with(unix_scheme) && text != unix_scheme) {
    return {std::filesystem::absolute(text.substr(unix_scheme.size())).lexically_normal()};
  }
  if (auto address = HostPort::parse(text)) return *address;
  throw ConfigError(fmt::format(
      "--{} takes host:port, such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface{}; not {}",
      service_names.at(static_cast<std::size_t>(service)),
      service == Service::http ? ", or unix:PATH" : "", quote(text)));
}

std::filesystem::perms socket_mode_from(const std::string& text) {
  const bool is_octal = text.find_first_not_of("01234567") == std::string::npos;
  if (!is_octal || text.size() != (text.starts_with('0') ? 4 : 3))
    throw ConfigError(fmt::format("--socket-mode takes a mode such as 0660; not {}", quote(text)));
  return static_cast<std::filesystem::perms>(std::stoi(text, nullptr, 8));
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
    const std::string list = text.value_or("127.0.0.1:8080");
    for (const std::string& each : std::vector<std::string>(absl::StrSplit(list, ','))) {
      const HostPort address = listen_address(service, trim(each));
      endpoints.push_back({service, address, uses_tls.at(i) && !address.is_unix_socket()});
    }
  }
  return endpoints;
}

ClientHeader client_header_from(const Flags& flags) {
  const auto given = flags.text("client-header");
  const auto senders = flags.text("client-header-from");
  if (!given && senders) throw ConfigError("--client-header-from needs --client-header NAME");
  if (!given) return {};
  ClientHeader header{.name = lower_case(trim(*given))};
  if (!is_plain_name(header.name)) {
    throw ConfigError(fmt::format(
        "--client-header takes a header's name, such as CF-Connecting-IP; not {}", quote(*given)));
  }
  if (header.name == "x-forwarded-for" || header.name == "forwarded") {
    throw ConfigError(
        "--client-header takes a header that holds one address, such as CF-Connecting-IP; for "
        "X-Forwarded-For, --trusted-proxy is enough");
  }
  if (senders) header.senders = parse_ranges("client-header-from", *senders);
  return header;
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

}  // namespace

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
      .client_header = client_header_from(flags),
      .headers = static_cast<HeaderStyle>(flags.choice("headers", {"ietf", "legacy", "none"})),
      .has_dashboard = flags.choice("dashboard", {"on", "off"}) == 0,
      .decision_log = flags.text("decision-log").value_or("")};
  if (const auto mode = flags.text("socket-mode")) options.socket_mode = socket_mode_from(*mode);
  options.max_delay = flags.duration("max-delay").value_or(options.max_delay);
  options.stop_delay = flags.duration("stop-delay");

  ClientLimits& clients = options.clients;
  clients.client_timeout = timeout(flags, "client-timeout", clients.client_timeout);
  clients.idle_timeout = timeout(flags, "idle-timeout", clients.idle_timeout);
  clients.max_connections = std::min<std::size_t>(
      flags.number("max-connections", 1, 10'000'000).value_or(clients.max_connections),
      connections_possible(options.threads));
  return options;
}

RuleSources rule_sources_from(const Flags& flags) {
  check_envoys_store_variables(flags);
  RuleSources sources{.file = rules_file_from(flags), .envoy_folder = flags.text("envoy-config")};
  if (sources.envoy_folder) sources.envoy_settings = envoy_settings_from_environment();
  if (!sources.file) sources.fixed = rules_from(flags).value_or(Rules());
  return sources;
}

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

sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
  // A limit on the size of files is then a full disk, and not our end.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

}  // namespace ratewell::cli
