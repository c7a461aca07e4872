// The promises for an outage, checked against what was really admitted.

#include <algorithm>
#include <functional>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "rules/syntax/quota_spec.hpp"
#include "support/seeds.hpp"
#include "support/simulated_fleet.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using Layout = SimulatedRedis::Layout;
using Record = SimulatedFleet::Record;

enum Client : std::uint8_t { flooding = 1, in_turn, sticky, metered, locked_out, mixed };

/// How far a process's idea of Redis's time can be off: a round trip.
constexpr Micros clock_error = 7ms;

class FleetSchedule {
 public:
  explicit FleetSchedule(unsigned seed) : random_(seed), quota_(pick_quota(seed)) {}

  void run() {
    SCOPED_TRACE(fmt::format("{}, {} processes of {} loops, layout {}", describe(quota_),
                             processes_, loops_, static_cast<int>(layout_)));
    fleet_.time.run_for(1s);
    ASSERT_EQ(fleet_.fallback_of(0).fleet.size(), processes_);
    plan_faults();
    plan_traffic();
    plan_lockout();
    fleet_.time.run_for(length());
    // The ledgers are in Redis within two seconds, even while a breaker stays open.
    fleet_.time.run_for(2s);
    for (int i = 0; i < processes_; ++i) EXPECT_EQ(fleet_.fallback_of(i).replicas.open_ledgers, 0);
    fleet_.time.run_for(17s);

    for (const Record& record : fleet_.records) ASSERT_EQ(record.finishes, 1);
    expect_no_process_over_the_limit();
    expect_a_bounded_excess();
    expect_good_clients_not_to_notice();
    expect_nothing_forgotten();
    expect_the_lockout_to_hold();
  }

 private:
  int pick(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  Micros pick_time(Micros least, Micros most) {
    return Micros(pick(static_cast<int>(least.count()), static_cast<int>(most.count())));
  }
  [[nodiscard]] Micros length() const { return 6 * quota_.period; }

  Quota pick_quota(unsigned seed) {
    QuotaSpec spec{.rate = {pick(20, 40), Millis(pick(3000, 6000))},
                   .algorithm = all_algorithms.at(seed % all_algorithms.size())};
    spec.aligned = spec.algorithm == Algorithm::fixed_window && pick(0, 1) == 1;
    if (make_quota(spec)->is_bucket()) spec.burst = pick(8, 60);
    return make_quota(spec).or_throw();
  }

  /// The most that the algorithm allows in one period.
  [[nodiscard]] Amount limit() const {
    if (quota_.is_bucket()) return quota_.capacity + quota_.count;
    return quota_.algorithm == Algorithm::sliding_log ? quota_.count : 2 * quota_.count;
  }
  [[nodiscard]] Quota yearly() const { return quota(quota_.algorithm, "1000000/366d"); }

  /// After a period and a bit of good health: a long outage, a Redis that flaps, or anything.
  void plan_faults() {
    const int style = pick(0, 2);
    const int faults = std::array{1, pick(5, 12), pick(1, 5)}.at(style);
    for (int i = 0; i < faults; ++i) {
      const Micros start = pick_time(quota_.period * 5 / 4, 4 * quota_.period);
      const auto lasts =
          std::chrono::floor<Millis>(pick_time(1ms, style == 1 ? 1s : length() - start));
      const int kind = pick(0, style == 2 ? 7 : 4);
      if (kind == 5) ++cut_off_alone_;
      fleet_.time.after(start, [this, kind, lasts] {
        if (kind <= 4)
          return fleet_.servers.inject_outage(static_cast<SimulatedRedis::Outage>(kind), lasts);
        kind == 5 ? fleet_.servers.cut_off(pick(0, (processes_ * loops_) - 1), lasts)
                  : fleet_.servers.inject_harmless_change();
      });
    }
  }

  void plan_traffic() {
    const Micros spacing = quota_.period * 4 / (3 * quota_.count);
    for (int i = 0; i * spacing < length(); ++i) {
      send_at(i * spacing, i % processes_, ask(check, quota_, 1, in_turn));
      send_at(i * spacing, 0, ask(check, quota_, 1, sticky));
    }
    // In bursts, each at one process or at all, with pauses in which the quota comes back.
    for (int burst = pick(3, 8); burst > 0; --burst) {
      const Micros start = pick_time(0s, length() - 1ms);
      const Micros end = pick_time(start, std::min(start + 2 * quota_.period, length()));
      const int target = pick(-processes_, processes_ - 1);
      for (int i = pick(20, 150); i > 0; --i) {
        send_at(pick_time(start, end), target >= 0 ? target : pick(0, processes_ - 1),
                ask(check, quota_, pick(1, largest_cost_), flooding));
      }
    }
    for (int i = 0; i < 30; ++i) {
      send_at(
          pick_time(0s, length()), pick(0, processes_ - 1),
          ask(pick(0, 5) == 0 && refunds_ ? refund : charge, yearly(), pick(10, 1000), metered));
      Ask two = ask(std::array{check, check, check, peek, charge, refund, reset}.at(pick(0, 6)),
                    quota_, pick(0, 15), mixed);
      two.charges.push_back(ask(check, quota_, pick(0, 15), mixed + pick(1, 2)).charges[0]);
      send_at(pick_time(0s, length()), pick(0, processes_ - 1), two);
    }
  }

  static Ask lockout_ask(Operation operation, Amount cost) {
    return ask(operation, Lockout::quota_of({}, 1h), cost, locked_out);
  }

  /// Two processes start the same lockout, and all ask about it.
  void plan_lockout() {
    for (int i = 0; i < 12; ++i) {
      send_at(pick_time(0s, length()), pick(0, processes_ - 1),
              i < 2 ? lockout_ask(charge, 2) : lockout_ask(check, Lockout::admission));
    }
  }

  void send_at(Micros time, int process, const Ask& asked) {
    fleet_.time.after(time, [this, process, asked] { fleet_.submit(process, asked); });
  }

  static bool is_of(const Record& record, Client client) {
    return record.charge(0).subject[0] == client;
  }

  /// The most that was admitted by requests that surely lay within one period.
  Amount most_in_a_period(const std::function<bool(const Record&)>& counts) const {
    std::vector<const Record*> admitted;
    for (const Record& record : fleet_.records) {
      if (is_of(record, flooding) && record.accepted && counts(record)) admitted.push_back(&record);
    }
    Amount most = 0;
    for (auto first = admitted.begin(); first != admitted.end(); ++first) {
      const Instant end = (*first)->submitted_at + quota_.period - clock_error;
      Amount sum = 0;
      for (auto next = first; next != admitted.end() && (*next)->submitted_at < end; ++next) {
        if ((*next)->finished_at < end) sum += (*next)->charge(0).demand.cost;
      }
      most = std::max(most, sum);
    }
    return most;
  }

  void expect_no_process_over_the_limit() const {
    for (int i = 0; i < processes_; ++i) {
      EXPECT_LE(most_in_a_period([i](const Record& record) { return record.process == i; }),
                limit())
          << "promise 1";
    }
  }

  void expect_a_bounded_excess() const {
    EXPECT_LE(most_in_a_period([](const Record& record) { return record.degraded; }),
              ((2 + cut_off_alone_) * limit()) + (Amount{processes_} * largest_cost_))
        << "promise 2";
  }

  void expect_good_clients_not_to_notice() const {
    for (const Record& record : fleet_.records) {
      if (!is_of(record, in_turn) && !is_of(record, sticky)) continue;
      // A Redis that is slow, but has not failed, makes requests queue until they are refused.
      if (record.failure && record.failure->cause == Cause::overloaded) continue;
      ASSERT_TRUE(record.accepted)
          << "promise 3, for client " << static_cast<int>(record.charge(0).subject[0]) << " at "
          << record.submitted_at.time_since_epoch() / 1ms << " ms, degraded " << record.degraded
          << ", lost a reply " << fleet_.servers.has_lost_a_reply;
    }
  }

  void expect_nothing_forgotten() {
    Amount charged = 0;
    Amount refunded = 0;
    Amount in_outages = 0;
    for (const Record& record : fleet_.records) {
      if (!is_of(record, metered) || record.failure) continue;
      (record.operation == charge ? charged : refunded) += record.charge(0).demand.cost;
      if (record.operation == charge && record.degraded) in_outages += record.charge(0).demand.cost;
    }
    const Record& total = fleet_.submit(0, ask(peek, yearly(), 0, metered));
    const Record& ended = fleet_.submit(0, ask(peek, quota_, 0, sticky));
    fleet_.time.run_for(100ms);
    ASSERT_FALSE(total.degraded || total.failure);
    const Amount recorded = yearly().capacity - total.readings[0].remaining;
    // A bucket has drained a little.
    EXPECT_GE(recorded, charged - refunded - (quota_.is_bucket() ? 2 : 0)) << "promise 4";
    EXPECT_LE(recorded, charged + (fleet_.servers.has_lost_a_reply ? 2 * in_outages : 0))
        << "promise 4";
    EXPECT_EQ(ended.readings[0].remaining, quota_.capacity)
        << "promise 4: it ends when it would have";
  }

  void expect_the_lockout_to_hold() {
    std::vector<Instant> known_since(processes_, Instant::max());
    for (const Record& record : fleet_.records) {
      if (!is_of(record, locked_out) || record.failure) continue;
      Instant& since = known_since.at(record.process);
      if (record.operation == charge) since = std::min(since, record.finished_at);
      EXPECT_FALSE(record.accepted && record.submitted_at > since) << "let in while locked out";
    }
    if (std::ranges::min(known_since) == Instant::max()) return;
    const Record& last =
        fleet_.submit(pick(0, processes_ - 1), lockout_ask(peek, Lockout::admission));
    fleet_.time.run_for(100ms);
    EXPECT_FALSE(last.accepted || last.degraded) << "the lockout did not reach Redis";
    EXPECT_EQ(last.readings[0].receipt.fraction, 2) << "it counted twice";
  }

  std::mt19937 random_;
  Quota quota_;
  int processes_ = pick(1, 6);
  int loops_ = pick(1, 3);
  int largest_cost_ = pick(1, 3);
  bool refunds_ = pick(0, 1) == 1;
  int cut_off_alone_ = 0;
  Layout layout_ =
      std::array{Layout::single, Layout::single, Layout::sentinel, Layout::cluster}.at(pick(0, 3));
  SimulatedFleet fleet_{random_, layout_, processes_, loops_};
};

TEST(FleetSimulation, KeepsThePromisesForAnOutage) {
#ifdef __SANITIZE_ADDRESS__
  constexpr unsigned schedules = 150;
#else
  constexpr unsigned schedules = 2000;
#endif
  for_each_seed(schedules, [](unsigned seed) { FleetSchedule(seed).run(); });
}

TEST(WriteBack, ABucketsRefillIsSpentOnce) {
  const Quota each_second = quota(Algorithm::token_bucket, "1/s", 500);
  const auto used_after = [&](Amount in_redis) {
    Bucket bucket;
    bucket.take(in_redis, each_second, new_year);
    // A process that knew of no backlog took 10, six seconds ago.
    bucket.write_back(10, new_year + 4s, each_second, new_year);
    return bucket.used(each_second, new_year);
  };
  EXPECT_EQ(used_after(0), 4);
  EXPECT_EQ(used_after(100), 110);
}

TEST(WriteBack, AUseInDoubtOutlastsWhatRedisHasTakenSince) {
  const auto clock = std::make_shared<ManualClock>(new_year);
  outage::Fallback fallback({.max_memory = std::size_t{1} << 17U, .clock = clock});
  const Quota each_second = quota(Algorithm::token_bucket, "1/s", 500);
  AskedJob timed_out(ask(check, each_second, 3));
  fallback.decide(timed_out, /*may_have_run=*/true);

  // Another loop still reaches Redis, which has not heard of those 3.
  AskedJob answered(ask(check, each_second, 20));
  answered.accepted = true;
  State in_redis = Bucket{new_year + 20s, 0, 1};
  fallback.learn(answered, std::array{&in_redis}, new_year, fallback.replicas.last_id);

  clock->advance(10s);
  AskedJob later(ask(peek, each_second));
  fallback.decide(later, /*may_have_run=*/false);
  EXPECT_EQ(later.readings[0].used, 13);
}

}  // namespace
}  // namespace ratewell::test
