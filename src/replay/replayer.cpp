#include "replay/replayer.hpp"

#include <future>
#include <random>
#include <utility>

#include <fmt/format.h>

#include "limiter/decide.hpp"
#include "model/reservation_charges.hpp"
#include "rules/native/resolve.hpp"
#include "store/redis/script/batch.hpp"
#include "store/redis/script/keys.hpp"

namespace ratewell::replay {
namespace {

// Recorded time says nothing of how long the run takes, and no key may expire during it.
constexpr std::chrono::hours key_linger(24);

Options private_to_this_run(Options options, std::shared_ptr<Clock> clock) {
  std::random_device random;
  options.prefix += fmt::format("replay-{:08x}{:08x}:", random(), random());
  options.clock = std::move(clock);
  options.degrade = false;
  return options;
}

struct AwaitedJob final : Job {
  std::promise<void> done;
  void finish() override { std::promise(std::move(done)).set_value(); }
};

}  // namespace

Replayer::Replayer(Rules rules, const Options& options)
    : rules_(std::move(rules)),
      stores_(private_to_this_run(options, clock_), key_linger),
      store_(stores_.store_for_any_thread()) {}

Replayer::~Replayer() { remove_keys(); }

void Replayer::judge(const Record& record, Observer observe) {
  clock_->set(record.time);
  const auto make_plan = [&](Plan& plan) {
    MaybeFailed failure = resolve(*rules_.parsed(), stores_.digester(), record.operation,
                                  record.request, plan, /*overrides=*/nullptr,
                                  [&](std::string_view name) { return record.may_hide(name); });
    if (stores_.is_redis()) note_keys(plan);
    return failure;
  };
  decide_and_wait(
      *store_, record.operation, make_plan, [&](const Decision& decision, const Plan& plan) {
        // What a server would do without is the very thing that a replay is for.
        if (stores_.has_lacked_memory()) {
          return observe(
              {Failed{Cause::store_full, "the replay needs more memory; raise --max-memory"}},
              plan);
        }
        for (const SkippedLimit& skipped : decision.skipped) {
          if (!skipped.error.empty())
            return observe({Failed{Cause::store_unavailable, skipped.error}}, plan);
        }
        observe(decision, plan);
      });
}

void Replayer::note_keys(const Plan& plan) {
  const auto note = [this](const Charge& charge) {
    return touched_.emplace(redis::key_of("", charge), charge).second;
  };
  for (const PlannedCharge& planned : plan.charges) {
    note(planned.charge);
    if (planned.lockout != nullptr) note(planned.lockout_charge());
    const auto hold = plan.hold_of(planned);
    if (!hold) continue;
    if (hold->has_rate) note(open_list_of(planned.charge));
    if (!note(record_of(planned.charge, &holds_.emplace_back(*hold)))) holds_.pop_back();
  }
}

void Replayer::remove_keys() {
  for (auto next = touched_.begin(); next != touched_.end();) {
    AwaitedJob job;
    job.operation = Operation::reset;
    for (; next != touched_.end() && job.charges.size() < redis::max_batch_charges; ++next) {
      job.add(next->second);
    }
    const auto finished = job.done.get_future();
    store_->submit(job);
    finished.wait();
    if (job.failure) {
      stores_.log()(LogLevel::warning, "the replay's keys are left to expire in Redis");
      return;
    }
  }
}

}  // namespace ratewell::replay
