// The clients' `embedded`. All that must agree between processes is here, so that each client only
// runs this command and connects to the socket that it prints.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/stable_hash.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/logging.hpp"
#include "cli/server_setup.hpp"
#include "limiter/store_factory.hpp"
#include "server/net/socket_file.hpp"
#include "store/memory/disk/state_folder.hpp"

namespace ratewell::cli {
namespace {

namespace fs = std::filesystem;

int or_throw(int result, const std::string& action) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot " + action);
  return result;
}

std::string hash_of(const std::vector<std::string>& parts) {
  return fmt::format("{:016x}", stable_hash(fmt::format("{}", fmt::join(parts, "\n"))));
}

/// What says whose state this is. Other settings may change without costing it.
std::string identity_from(const Flags& flags) {
  const fs::path here = fs::current_path();
  const auto given = flags.text("rules");
  std::string rules = given ? (here / *given).lexically_normal() : "";
  // The application's own file stays the same one when the application moves.
  if (rules.starts_with((here / "").string())) rules = fs::path(rules).lexically_relative(here);
  return hash_of({flags.text("name").value_or(here), rules, flags.text("store").value_or("memory"),
                  flags.text("prefix").value_or(""), flags.text("state-dir").value_or("")});
}

/// Differs after an upgrade, a deployment to a new folder, or a change of any setting.
std::string version_from(const Flags& flags) {
  const fs::path program = fs::read_symlink("/proc/self/exe");
  std::vector<std::string> parts{
      fs::current_path(), program, environment_variable("RATEWELL_KEY_SECRET"),
      std::to_string(fs::last_write_time(program).time_since_epoch().count())};
  for (const auto& [name, value] : flags.values) {
    if (name != "replace") parts.insert(parts.end(), {name, value});
  }
  return hash_of(parts);
}

/// Anyone can make a folder of this name, and would then be the one who answers.
fs::path private_folder() {
  // A socket's whole path has at most 107 bytes.
  constexpr std::size_t longest = 85;
  const std::string given = environment_variable("TMPDIR");
  const fs::path folder =
      fs::absolute(given.empty() ? "/tmp" : given) / fmt::format("ratewell-{}", geteuid());
  if (folder.string().size() > longest)
    throw ConfigError(
        fmt::format("{} is too long a place for a socket; set a shorter TMPDIR", folder.string()));
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    or_throw(-1,
             fmt::format("make {}; set TMPDIR to a folder that can be written", folder.string()));
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() ||
      status.st_mode % S_ISVTX != S_IRWXU || !S_ISDIR(status.st_mode)) {
    throw ConfigError(fmt::format(
        "{} is not a folder of this user's alone, with mode 0700; remove it, or set TMPDIR",
        folder.string()));
  }
  return folder;
}

/// One application's helper.
struct Helper {
  fs::path folder;
  std::string identity;

  [[nodiscard]] std::string file(std::string_view kind) const {
    return folder / fmt::format("{}.{}", identity, kind);
  }
};

void redirect(int stream, const std::string& path, int flags) {
  const int file = or_throw(open(path.c_str(), flags, S_IRUSR | S_IWUSR), "open " + path);
  dup2(file, stream);
  close(file);
}

/// Each client holds a connection for as long as it lives. A successor takes the socket's place.
void wait_until_unwanted(Server& server, const sigset_t& signals) {
  constexpr timespec tick{.tv_sec = 0, .tv_nsec = 100'000'000};
  constexpr int ticks_alone = 20;
  for (int alone = 0; alone < ticks_alone && !server.has_lost_a_socket_file();) {
    const int received = sigtimedwait(&signals, nullptr, &tick);
    if (received == SIGTERM || received == SIGINT) return;
    if (received == SIGHUP) server.rules().reload_now();
    alone = server.has_clients() ? 0 : alone + 1;
  }
}

Exit run_helper(const Flags& flags, const Helper& helper, int ready) try {
  // Away from the application's terminal and output, since it may outlive that process.
  setsid();
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);

  ServerOptions server_options = server_options_from(flags);
  server_options.endpoints = {{Service::http, {helper.file("sock")}}};
  server_options.admin_token.clear();
  server_options.clients.idle_timeout = std::chrono::years(10);
  if (!flags.has("threads")) server_options.threads = 1;

  Options options = options_from(flags);
  const Log log = make_log(LogFormat::text);
  // Until it is ready, the application shows whatever is logged as a warning.
  const auto is_ready = std::make_shared<std::atomic<bool>>(false);
  options.log = [log, is_ready](LogLevel level, std::string_view line) {
    if (*is_ready || level != LogLevel::info) log(level, line);
  };
  const fs::path root = is_memory_store(options.store) ? state_dir_from(flags, log) : "";
  if (!root.empty()) options.state_dir = root / ("embedded_" + helper.identity);

  const sigset_t signals = block_signals();
  Server server(rule_sources_from(flags), options, server_options);
  redirect(STDERR_FILENO, helper.file("log"), O_WRONLY | O_CREAT | O_APPEND);
  *is_ready = true;
  log(LogLevel::info, fmt::format("process {} serves {}", getpid(), fs::current_path().string()));
  or_throw(static_cast<int>(write(ready, "!", 1)), "report to the application");
  wait_until_unwanted(server, signals);
  log(LogLevel::info, "stopping");
  return Exit::done;
} catch (const memory::StateInUse&) {
  throw ConfigError(
      "this application has a helper under another TMPDIR; give all its processes the same one, or "
      "this one a name of its own");
}

Exit embed(const Flags& flags) {
  // A helper that is running would keep its old rules, and the application would never hear.
  if (flags.has("replace")) rules_from(flags);
  const Helper helper{private_folder(), identity_from(flags)};
  const std::string socket = helper.file("sock");
  const std::string version = version_from(flags);
  const std::string version_file = helper.file("version");

  // Held until the helper answers, so that workers that start together get one between them.
  const int lock = or_throw(open(version_file.c_str(), O_RDONLY | O_CREAT, S_IRUSR | S_IWUSR),
                            "open " + version_file);
  or_throw(flock(lock, LOCK_EX), "lock " + version_file);
  if (flags.has("replace") && read_file(version_file, version.size()).or_throw() != version)
    unlink(socket.c_str());

  if (!is_listening(socket)) {
    std::array<int, 2> ready{};
    or_throw(pipe(ready.data()), "make a pipe");
    const pid_t child = or_throw(fork(), "start the helper");
    if (child == 0) {
      close(lock);
      close(ready[0]);
      return run_helper(flags, helper, ready[1]);
    }
    close(ready[1]);
    if (char mark = 0; ::read(ready[0], &mark, 1) != 1) {
      // It has said why.
      waitpid(child, nullptr, 0);
      return Exit::error;
    }
    std::ofstream(version_file) << version;
  }
  fmt::print("{}\n", socket);
  return Exit::done;
}

}  // namespace

Command embed_command() {
  constexpr std::array<std::string_view, 6> from_serve{"headers", "threads",    "on-store-failure",
                                                       "nodes",   "max-memory", "state-dir"};
  std::vector<FlagSpec> flags = common_flags_and({
      {"name", "NAME", "Says whose helper it is (default: this folder)", false},
      {"replace", "", "Take over from a helper with another program, folder or settings", false},
  });
  std::ranges::copy_if(serve_command().flags, std::back_inserter(flags), [&](const FlagSpec& flag) {
    return std::ranges::count(from_serve, flag.name) > 0;
  });
  return {.name = "embed",
          .summary = "Find or start an application's helper, and print its socket",
          .flags = flags,
          .examples = R"(  ratewell embed --rules rules.yaml

The Node and Python clients run this for 'embedded'. The helper is a server on a private
Unix socket, and it exits when it has had no connection for 2 seconds.)",
          .run = embed};
}

}  // namespace ratewell::cli
