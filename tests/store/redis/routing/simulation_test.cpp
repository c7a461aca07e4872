#include <deque>
#include <random>

#include <gtest/gtest.h>

#include "ratewell/decision.hpp"
#include "store/redis/redis_store.hpp"
#include "store/redis/script/keys.hpp"
#include "support/seeds.hpp"
#include "support/simulated_redis.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

constexpr auto store_timeout = 250ms;

struct TrackedJob final : AskedJob {
  using AskedJob::AskedJob;
  const VirtualTime* time = nullptr;
  Instant submitted_at;
  Instant finished_at;
  int finishes = 0;

  void finish() override {
    ++finishes;
    finished_at = time->now();
  }
};

/// The real store, with its routing and retries, on simulated servers under a schedule of faults.
class Schedule {
 public:
  Schedule(unsigned seed, bool with_outages)
      : random_(seed),
        with_outages_(with_outages),
        servers_(time_, random_, static_cast<SimulatedRedis::Layout>(seed % 6 > 3 ? 1 : seed % 6)),
        store_(time_, {std::shared_ptr<void>(), &servers_}, settings_, health_, &fallback_, seed) {}

  void run() {
    bool opened = false;
    store_.open([&](const MaybeFailed& failure) { opened = !failure; });
    time_.run_for(100ms);
    ASSERT_TRUE(opened);
    const int faults = pick(1, 6);
    for (int i = faults; i > 0; --i) {
      time_.after(Millis(pick(0, 1000)), [this, harmless = !with_outages_ || pick(0, 1) == 0] {
        harmless ? servers_.inject_harmless_change() : servers_.inject_outage();
      });
    }
    for (int i = 0; i < 12; ++i) time_.after(Millis(pick(0, 2000)), [this] { submit(pick(1, 5)); });
    // Every fault is over after two seconds, and service must be exact two seconds later. Only
    // after relapses may the breaker stay open for longer.
    time_.run_for(with_outages_ && faults > 1 ? 20s : 4s);
    const std::size_t during_faults = jobs_.size();
    submit(5);
    time_.run_for(1s);

    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      check(jobs_[i], /*undisturbed=*/!with_outages_ || i >= during_faults);
    }
  }

 private:
  int pick(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  /// Each job has a cost of its own, and up to two limits for each of up to three subjects.
  void submit(int count) {
    static const Quota roomy = quota(Algorithm::fixed_window, "1000000/hour");
    static const Quota tight = quota(Algorithm::fixed_window, "100/day");
    for (; count > 0; --count) {
      std::vector<Charge> charges;
      const int first = pick(1, 5);
      for (int subject = first + pick(0, 2); subject >= first; --subject) {
        charges.push_back(ask(Operation::check, roomy, std::ssize(jobs_) + 1, subject).charges[0]);
        if (pick(0, 2) > 0) continue;
        charges.push_back(charges.back());
        charges.back().demand.quota = tight;
        // Parts go in order of size, so this varies which of them is refused.
        charges.front().demand.quota.capacity = pick(0, 1) == 0 ? 99 : roomy.capacity;
      }
      TrackedJob& job = jobs_.emplace_back(Ask{Operation::check, charges});
      job.time = &time_;
      job.submitted_at = time_.now();
      store_.submit(job);
    }
  }

  void check(const TrackedJob& job, bool undisturbed) {
    ASSERT_EQ(job.finishes, 1);
    // A job in parts can meet a silent server once for each of its three subjects.
    const int subjects = std::min(static_cast<int>(job.charges.size()), 3);
    EXPECT_LE(job.finished_at - job.submitted_at, subjects * (2 * store_timeout + 100ms));
    EXPECT_FALSE(undisturbed && (job.degraded || job.failure));
    for (const Charge& charge : job.charges) {
      const auto runs = servers_.runs[{charge.demand.cost, redis::key_of("", charge)}];
      EXPECT_LE(runs.attempts, 1) << "a charge was sent twice";
      EXPECT_LE(runs.given_back, runs.taken) << "a give-back undid what was not its own";
      if (!job.degraded && !job.failure) {
        EXPECT_EQ(runs.taken - runs.given_back, job.accepted ? 1 : 0) << "not all or nothing";
      }
    }
  }

  std::mt19937 random_;
  bool with_outages_;
  VirtualTime time_;
  SimulatedRedis servers_;
  redis::Settings settings_{{{SimulatedRedis::address_of(0)}}, "", store_timeout};
  redis::Health health_{[](LogLevel /*level*/, std::string_view /*line*/) {}};
  outage::Fallback fallback_{
      {.max_memory = std::size_t{1} << 20U, .clock = std::make_shared<ManualClock>()}};
  redis::RedisStore store_;
  std::deque<TrackedJob> jobs_;
};

void run_schedules(unsigned count, bool with_outages) {
  for_each_seed(count, [&](unsigned seed) { Schedule(seed, with_outages).run(); });
}

TEST(Simulation, UnderFaultsNoChargeRunsTwiceAndEveryJobFinishesOnce) { run_schedules(2000, true); }

TEST(Simulation, JobsOnOneStateStayInOrderWhenTheFirstIsSentAgain) {
  VirtualTime time;
  std::mt19937 random(1);
  SimulatedRedis server(time, random, SimulatedRedis::Layout::single);
  const redis::Settings settings{{{SimulatedRedis::address_of(0)}}, "", store_timeout};
  redis::Health health([](LogLevel /*level*/, std::string_view /*line*/) {});
  redis::RedisStore store(time, {std::shared_ptr<void>(), &server}, settings, health, nullptr, 0);
  store.open([](const MaybeFailed& /*failure*/) {});
  time.run_for(100ms);
  const Ask six = ask(check, quota(Algorithm::fixed_window, "13/hour"), 6);
  AskedJob loads_script(six);
  AskedJob first(six);
  AskedJob second(six);
  store.submit(loads_script);
  time.run_for(100ms);

  server.flush_script_for_one_call();
  store.submit(first);
  time.run_for(1us);
  store.submit(second);
  time.run_for(100ms);
  EXPECT_TRUE(first.accepted);
  EXPECT_FALSE(second.accepted || second.failure);
}

TEST(Simulation, MigrationsAndFlushedScriptsDegradeNothing) { run_schedules(500, false); }

}  // namespace
}  // namespace ratewell::test
