#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/instant.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "replay/formats/given_format.hpp"
#include "replay/formats/log_time.hpp"
#include "replay/recording.hpp"
#include "replay/replayer.hpp"
#include "replay/summary/tally.hpp"
#include "wire/decision_json.hpp"

namespace ratewell::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// Lets the run end by itself, so that it can remove its keys from Redis. A read that waits fails.
void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaction(signal, &action, nullptr);
}

/// One line on a terminal, which is gone at the end.
class Progress {
 public:
  explicit Progress(bool is_wanted) : is_on_(is_wanted && isatty(STDERR_FILENO) == 1) {}
  ~Progress() {
    if (is_shown_) (void)std::fputs("\r\x1b[K", stderr);
  }

  void update(std::uint64_t lines, Time reached) {
    if (!is_on_ || ++calls_ % 1024 != 0 || std::chrono::steady_clock::now() < next_at_) return;
    next_at_ = std::chrono::steady_clock::now() + interval;
    is_shown_ = true;
    fmt::print(stderr, "\r{} lines read, judged up to {}", fmt::group_digits(lines),
               replay::rfc_3339(reached));
  }

 private:
  static constexpr Millis interval{300};
  bool is_on_;
  bool is_shown_ = false;
  std::uint64_t calls_ = 0;
  Instant next_at_ = std::chrono::steady_clock::now() + interval;
};

replay::LogOptions log_options_from(const Flags& flags) {
  if (flags.has("trusted-proxy") && !flags.has("forwarded-for")) {
    throw ConfigError("--trusted-proxy goes with --forwarded-for");
  }
  replay::LogOptions options{.uses_forwarded_for = flags.has("forwarded-for"),
                             .trusted_proxies = trusted_proxies_from(flags)};
  if (const auto format = flags.text("format"))
    options.format = replay::parse_server_format(*format).or_throw("--format: ");
  return options;
}

/// With its own operand forgotten, --html would take the first log for the page.
void check_report_file(const std::filesystem::path& file) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(file, ignored) &&
      std::filesystem::file_size(file, ignored) > 0 &&
      !lower_case(file.extension().string()).starts_with(".htm")) {
    throw ConfigError(fmt::format("--html would overwrite {}; give it a name that ends in .html",
                                  quote(file.string())));
  }
}

void write_report(const std::string& file, const replay::Summary& summary) {
  std::ofstream page(file, std::ios::binary);
  if (page << replay::to_html(summary) << std::flush) return;
  throw ConfigError(
      fmt::format("cannot write {}: {}", quote(file), std::generic_category().message(errno)));
}

void print_decision(const replay::Recording& recording, Operation operation,
                    const Decision& decision) {
  const bool has_verdict = decides(operation) || amends(operation);
  const std::string rest = has_verdict ? "," + to_json(decision).substr(1) : "}";
  std::puts(fmt::format(R"({{"file":{},"line":{}{})", json_string(printable(recording.file())),
                        recording.line(), rest)
                .c_str());
}

/// Nothing if it was interrupted.
std::optional<replay::Summary> judge_all(const Rules& rules, const Flags& flags) {
  const Options options = options_from(flags);
  const bool prints_each = flags.has("decisions");
  raise_limit_on_open_files();
  replay::Recording recording(flags.operands, *rules.parsed(), log_options_from(flags),
                              [](const std::string& miss) { fmt::print(stderr, "{}\n", miss); });
  if (!is_memory_store(options.store)) catch_interruptions();
  replay::Replayer replayer(rules, options);
  replay::Tally tally(*rules.parsed());
  Progress progress(!prints_each || isatty(STDOUT_FILENO) == 0);

  while (const replay::Record* record = recording.next()) {
    MaybeFailed failure;
    replayer.judge(*record, [&](const Decision& decision, const Plan& plan) {
      if (const Failed* why = decision.failure()) {
        failure = *why;
        return;
      }
      if (prints_each) print_decision(recording, record->operation, decision);
      tally.add(*record, decision, plan);
      recording.compare(decision);
    });
    if (interrupted != 0) return std::nullopt;
    if (failure && failure->cause != Cause::bad_request && failure->cause != Cause::conflict)
      throw ConfigError(failure->message);
    if (failure) recording.reject(*failure);
    progress.update(recording.counts().read, record->time);
  }
  return tally.summarise(recording.counts());
}

Exit run_replay(const Flags& flags) {
  const auto rules = rules_from(flags);
  if (!rules) throw ConfigError(std::string(rules_needed));
  if (flags.operands.empty()) throw ConfigError("give an access log, or - for standard input");
  if (flags.has("json") && flags.has("decisions")) {
    throw ConfigError("give --json for the summary or --decisions for each request, not both");
  }
  const auto report = flags.text("html");
  if (report) check_report_file(*report);

  const auto summary = judge_all(*rules, flags);
  if (!summary) return Exit::error;
  if (flags.has("decisions")) {
    fmt::print(stderr, "{}", to_text(summary->lines));
  } else {
    fmt::print("{}", flags.has("json") ? to_json(*summary) + "\n" : to_text(*summary));
  }
  if (report) write_report(*report, *summary);
  return summary->lines.is_failed_test() ? Exit::denied : Exit::done;
}

}  // namespace

Command replay_command() {
  return {
      .name = "replay",
      .summary = "Show whom the rules would have denied in an access log",
      .flags = common_flags_and({
          {"store", "URL", "Run the real scripts in this Redis, under a private prefix", false},
          {"max-memory", "SIZE",
           "The most for state; a replay that needs more fails (default 1GiB)"},
          {"format", "LINE",
           "Your nginx log_format or Apache LogFormat line, for a log in no known format", false},
          {"forwarded-for", "", "Take the client from the logged X-Forwarded-For", false},
          {"trusted-proxy", "CIDR", "Entries of X-Forwarded-For to pass over (default: loopback)",
           false, true},
          {"json", "", "Print the summary as JSON", false},
          {"html", "FILE", "Also write a report with charts", false},
          {"decisions", "", "Print one JSON line for each request, and no summary", false},
      }),
      .operands = {"files", "FILE",
                   "Access logs or JSON Lines, plain or gzip; - is standard input"},
      .examples = R"(  ratewell replay --rate 100/minute /var/log/nginx/access.log*
  ratewell replay --rules rules.yaml --html report.html access.log
  ratewell replay --rate 100/minute --format '$remote_addr $msec "$request"' custom.log
  echo '{"time": 1798761600.25, "key": "a"}' | ratewell replay --rate 5/m --decisions -)",
      .run = run_replay};
}

}  // namespace ratewell::cli
