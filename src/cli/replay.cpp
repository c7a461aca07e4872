#include <csignal>
#include <cstdio>
#include <map>
#include <string>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "replay/recording.hpp"
#include "replay/replayer.hpp"
#include "wire/decision_json.hpp"

namespace ratewell::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// Lets the run end by itself, so that it can remove its keys from Redis.
void catch_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    (void)std::signal(signal, [](int /*signal*/) { interrupted = 1; });
  }
}

class Tally {
 public:
  void add(const Decision& decision) {
    total_.add(decision.allowed());
    for (const LimitDecision& limit : decision.limits) limits_[limit.name].add(limit.allowed());
  }

  void print() const {
    fmt::print("{} checked, {} denied\n", total_.checked, total_.denied);
    for (const auto& [name, count] : limits_) {
      fmt::print("  {}: {} checked, {} denied\n", name, count.checked, count.denied);
    }
  }

 private:
  struct Count {
    std::size_t checked = 0;
    std::size_t denied = 0;
    void add(bool allowed) {
      ++checked;
      if (!allowed) ++denied;
    }
  };

  Count total_;
  std::map<std::string, Count> limits_;
};

Exit run_replay(const Flags& flags) {
  const auto rules = rules_from(flags);
  if (!rules) throw ConfigError(std::string(rules_needed));
  if (flags.operands.empty()) throw ConfigError("give a file of requests, or - for standard input");
  const Options options = options_from(flags);
  const auto records = replay::read_recording(flags.operands);

  catch_interruptions();
  replay::Replayer replayer(*rules, options);
  Tally tally;
  for (const auto& [record, file, line] : records) {
    if (interrupted != 0) return Exit::error;
    const Decision decision = replayer.judge(record);
    if (const Failed* failure = decision.failure()) {
      throw ConfigError(fmt::format("{}:{}: {}", *file, line, failure->message));
    }

    if (flags.has("decisions"))
      std::puts(decides(record.operation) ? to_json(decision).c_str() : "{}");
    if (record.operation == Operation::check) tally.add(decision);
  }
  if (!flags.has("decisions")) tally.print();
  return Exit::done;
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .summary = "Judge recorded requests at their own times",
          .flags = common_flags_and({
              {"store", "URL", "Run the real scripts in this Redis, under a private prefix", false},
              {"max-memory", "SIZE", "Where the memory store stops taking subjects (default 1GiB)"},
              {"decisions", "", "Print one JSON line for each request", false},
          }),
          .operands = {"files", "FILE", "JSON Lines; - is standard input"},
          .examples = R"(  ratewell replay --rules rules.yaml --decisions requests.jsonl
  echo '{"time": 1798761600.25, "attributes": {"key": "a"}}' | ratewell replay --rate 5/m -)",
          .run = run_replay};
}

}  // namespace ratewell::cli
