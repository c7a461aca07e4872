#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/one_shot.hpp"
#include "ratewell/limiter.hpp"
#include "wire/decision_json.hpp"
#include "wire/request_fields.hpp"

namespace ratewell::cli {
namespace {

struct Verb {
  Decision (Limiter::*method)(const Request&);
  std::string_view summary;
  std::string_view when_done;
};

// In the order of `Operation`.
constexpr std::array<Verb, 5> verbs{{
    {&Limiter::check, "Decide a request, and charge it if allowed", "allowed"},
    {&Limiter::peek, "Say what check would, and charge nothing", "allowed"},
    {&Limiter::charge, "Record a cost that is already spent", "charged"},
    {&Limiter::refund, "Give a cost back", "refunded"},
    {&Limiter::reset, "Forget a subject", "reset"},
}};

Exit call(const Verb& verb, const Flags& flags) {
  const Request request = request_from(flags, Operation::check);
  const auto wait = flags.duration("wait");
  Limiter limiter = one_shot_limiter(flags, request);
  const Decision decision =
      wait ? limiter.acquire(request, *wait) : (limiter.*verb.method)(request);
  expect_judged(decision);

  if (flags.has("json")) {
    fmt::print("{}\n", to_json(decision));
  } else {
    print_for_people(stdout, verb.when_done, decision);
  }
  return decision.allowed() ? Exit::done : Exit::denied;
}

}  // namespace

Command call_command(Operation operation) {
  const auto index = static_cast<std::size_t>(operation);
  const Verb& verb = verbs.at(index);
  Command command{
      .name = operation_names.at(index),
      .summary = verb.summary,
      .flags = common_flags_and({
          {"store", "URL", "redis://[user:password@]host[:port][/db]"},
          {"cost", "N", "The request's cost (default 1)", false},
          {"limit", "NAME", "Keep to this one limit", false},
          {"json", "", "Print the decision as JSON", false},
      }),
      .operands = {"attributes", "NAME=VALUE", "The request's attributes"},
      .examples = fmt::format("  ratewell {0} --store redis://localhost --rate 5/minute key=alice\n"
                              "  ratewell {0} --store redis://localhost --rules rules.yaml --limit "
                              "login ip=203.0.113.7",
                              operation_names.at(index)),
      .run = [&verb](const Flags& flags) { return call(verb, flags); }};
  if (operation == Operation::check) {
    command.flags.push_back({"wait", "TIME", "Wait up to this long to be admitted", false});
    command.examples +=
        "\n  ratewell check --store redis://localhost --rate 1/s --wait 30s && ./job";
  }
  return command;
}

}  // namespace ratewell::cli
