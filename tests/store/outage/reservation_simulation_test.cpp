// Workers that reserve, renew and settle while Redis fails.

#include <deque>
#include <list>
#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "model/reservation_charges.hpp"
#include "support/seeds.hpp"
#include "support/simulated_fleet.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using Layout = SimulatedRedis::Layout;
using Record = SimulatedFleet::Record;

constexpr Micros length = 12s;
constexpr Micros ttl = 9s;

class WorkSchedule {
 public:
  explicit WorkSchedule(unsigned seed)
      : random_(seed),
        tokens_(quota(all_algorithms.at(seed % all_algorithms.size()), "1000000/366d")) {}

  void run() {
    SCOPED_TRACE(fmt::format("{} slots, {} processes of {} loops, layout {}, sticky {}",
                             slots_.count, processes_, loops_, static_cast<int>(layout_),
                             is_sticky_));
    fleet_.time.run_for(1s);
    ends_at_ = fleet_.time.now() + length;
    plan_faults();
    for (int i = pick(2, 10); i > 0; --i) rest();
    fleet_.time.run_for(length + 8s);
    for (int i = 0; i < processes_; ++i) EXPECT_EQ(fleet_.fallback_of(i).replicas.open_ledgers, 0);
    fleet_.time.run_for(17s);
    for (const Record& record : fleet_.records) ASSERT_EQ(record.finishes, 1);
    expect_the_books_to_balance();
  }

 private:
  struct Work {
    std::uint64_t id;
    int process;
    Amount estimate;
    Amount real;
    bool is_degraded = false;
  };

  int pick(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  int process_for(const Work& work) { return is_sticky_ ? work.process : pick(0, processes_ - 1); }

  void plan_faults() {
    for (int i = pick(0, 5); i > 0; --i) {
      const Millis start(pick(0, 8000));
      const Millis lasts(pick(1, 4000));
      const int kind = pick(0, 7);
      if (kind == 5) ++cut_off_alone_;
      fleet_.time.after(start, [this, kind, lasts] {
        if (kind <= 4)
          return fleet_.servers.inject_outage(static_cast<SimulatedRedis::Outage>(kind), lasts);
        kind == 5 ? fleet_.servers.cut_off(pick(0, (processes_ * loops_) - 1), lasts)
                  : fleet_.servers.inject_harmless_change();
      });
    }
  }

  /// The slots and the tokens have different subjects, so on a Cluster a denial has to undo.
  void add(Ask& asked, const Work& work, bool has_rate, Amount cost) {
    const Charge own = ask(check, has_rate ? tokens_ : slots_, cost, has_rate ? 1 : 2).charges[0];
    asked.charges.push_back(own);
    if (has_rate) asked.charges.push_back(open_list_of(own));
    asked.charges.push_back(record_of(own, &holds_.emplace_back(Hold{work.id, ttl, has_rate})));
  }

  void send(int process, const Ask& asked, const std::function<void(const Record&)>& then) {
    fleet_.submit(process, asked, [this, then](const Record& record) {
      fleet_.time.post([then, &record] { then(record); });
    });
  }

  void rest() {
    if (fleet_.time.now() < ends_at_)
      fleet_.time.after(Millis(pick(1, 500)), [this] { reserve(); });
  }

  void reserve() {
    const Work work{random_(), pick(0, processes_ - 1), pick(10, 100), pick(0, 150)};
    Ask asked{check, {}};
    add(asked, work, true, work.estimate);
    add(asked, work, false, 1);
    send(work.process, asked, [this, work](const Record& record) {
      if (record.accepted && !record.failure) return start(work, record.degraded);
      may_be_left_behind_ += record.degraded || record.failure ? work.estimate : 0;
      rest();
    });
  }

  void start(Work work, bool is_degraded) {
    work.is_degraded = is_degraded;
    has_degraded_ = has_degraded_ || is_degraded;
    const auto running = at_work_.insert(at_work_.end(), work);
    const auto count = [this](const auto& is_counted) {
      return std::ranges::count_if(at_work_, is_counted);
    };
    if (!has_degraded_) {
      EXPECT_LE(std::ssize(at_work_), slots_.count);
    }
    EXPECT_LE(count([&](const Work& each) { return each.process == work.process; }), slots_.count)
        << "promise 1";
    EXPECT_LE(count([](const Work& each) { return each.is_degraded; }),
              ((2 + cut_off_alone_) * slots_.count) + processes_)
        << "promise 2";

    const Millis takes(pick(1, 1500));
    if (pick(0, 1) == 0) fleet_.time.after(takes / 2, [this, work] { amend(renew, work); });
    fleet_.time.after(takes, [this, running] {
      amend(settle, *running);
      if (pick(0, 3) == 0)
        fleet_.time.after(Millis(pick(0, 300)), [this, again = *running] { amend(settle, again); });
      real_ += running->real;
      most_ += std::max(running->real, running->estimate);
      may_count_twice_ += running->is_degraded ? std::max(running->real, running->estimate) : 0;
      at_work_.erase(running);
      rest();
    });
  }

  /// As a client does, it repeats a call that fails.
  void amend(Operation operation, const Work& work) {
    for (const bool has_rate : {true, false}) {
      Ask asked{operation, {}};
      add(asked, work, has_rate, has_rate && operation == settle ? work.real : 0);
      send(process_for(work), asked, [this, operation, work, has_rate](const Record& record) {
        if (record.failure && has_rate)
          fleet_.time.after(100ms, [this, operation, work] { amend(operation, work); });
      });
    }
  }

  void expect_the_books_to_balance() {
    const Record& tokens = fleet_.submit(0, ask(peek, tokens_, 0, 1));
    const Record& slots = fleet_.submit(0, ask(peek, slots_, 0, 2));
    fleet_.time.run_for(100ms);
    ASSERT_FALSE(tokens.degraded || tokens.failure);
    EXPECT_EQ(slots.readings[0].used, 0) << "every slot comes back";

    const Amount recorded = tokens.readings[0].used;
    // A bucket has drained a little, and gives back a little less.
    const Amount drift = tokens_.is_bucket() ? 8 : 0;
    if (is_sticky_ || !has_degraded_) {
      EXPECT_GE(recorded, real_ - drift) << "nothing is forgotten, and nothing is given back twice";
    }
    const Amount doubts =
        may_be_left_behind_ + (fleet_.servers.has_lost_a_reply ? 2 * may_count_twice_ : 0);
    EXPECT_LE(recorded, (has_degraded_ ? most_ : real_) + drift + doubts +
                            (is_sticky_ ? 0 : may_count_twice_))
        << "a settlement counts once";
  }

  std::mt19937 random_;
  Quota tokens_;
  Quota slots_ = Slots::quota_of(pick(1, 6));
  int processes_ = pick(1, 4);
  int loops_ = pick(1, 3);
  /// Whether a worker keeps to the process that it reserved with.
  bool is_sticky_ = pick(0, 2) > 0;
  Layout layout_ = std::array{Layout::single, Layout::sentinel, Layout::cluster}.at(pick(0, 2));
  std::deque<Hold> holds_;
  SimulatedFleet fleet_{random_, layout_, processes_, loops_};

  Instant ends_at_;
  std::list<Work> at_work_;
  int cut_off_alone_ = 0;
  bool has_degraded_ = false;
  Amount real_ = 0;
  /// If no estimate was lowered.
  Amount most_ = 0;
  Amount may_count_twice_ = 0;
  Amount may_be_left_behind_ = 0;
};

TEST(FleetSimulation, ReservationsKeepThePromisesToo) {
#ifdef __SANITIZE_ADDRESS__
  constexpr unsigned schedules = 40;
#else
  constexpr unsigned schedules = 250;
#endif
  for_each_seed(schedules, [](unsigned seed) { WorkSchedule(seed).run(); });
}

}  // namespace
}  // namespace ratewell::test
