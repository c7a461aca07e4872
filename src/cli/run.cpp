#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "cli/child.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/one_shot.hpp"

namespace ratewell::cli {
namespace {

int wait_for_end(Child& child, const Reservation& reservation) {
  for (bool has_warned = false;;) {
    if (const auto status = child.wait_for(std::chrono::seconds(1))) return *status;
    if (!reservation.is_lost() || std::exchange(has_warned, true)) continue;
    fmt::print(stderr,
               "ratewell: the reservation could not be renewed, so another job may take its "
               "slot; the command runs on\n");
  }
}

Exit run(const Flags& flags) {
  if (flags.command.empty())
    throw ConfigError("give the command after '--', as in: ratewell run job=backup -- ./backup.sh");
  const Request request = request_from(flags, Operation::reserve);
  const Millis wait = flags.duration("wait").value_or(Millis::zero());
  Child child(flags.command);
  Limiter limiter = one_shot_limiter(flags, request);

  Reservation reservation = limiter.reservation(request, wait);
  expect_judged(reservation.decision());
  if (!reservation) {
    print_for_people(stderr, "", reservation.decision());
    return Exit::denied;
  }
  child.start();
  const int status = wait_for_end(child, reservation);
  if (const Decision settled = reservation.settle(); settled.failure() != nullptr) {
    fmt::print(stderr, "ratewell: the reservation is left to expire: {}\n",
               settled.failure()->message);
  }
  return static_cast<Exit>(status);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Hold a reservation while a command runs",
          .flags = common_flags_and({
              {"store", "URL", "redis://[user:password@]host[:port][/db]"},
              {"cost", "N", "The request's cost (default 1)", false},
              {"limit", "NAME", "Keep to this one limit", false},
              {"wait", "TIME", "Wait up to this long to be admitted", false},
              {"ttl", "TIME", "How long a slot outlives a job that is killed (default 60s)", false},
          }),
          .operands = {"attributes", "NAME=VALUE", "The request's attributes, then -- COMMAND"},
          .takes_command = true,
          .examples =
              "  ratewell run --store redis://localhost --rules rules.yaml --wait 1h "
              "job=backup -- ./backup.sh",
          .run = run};
}

}  // namespace ratewell::cli
