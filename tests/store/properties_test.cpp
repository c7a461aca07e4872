#include <algorithm>
#include <map>
#include <string>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ratewell/decision.hpp"
#include "store/redis/script/keys.hpp"
#include "support/scenario.hpp"

namespace ratewell::test {
namespace {

constexpr int steps = 40;

/// Up to three limits, whose counts and bursts change now and then.
class Traffic {
 public:
  Traffic() : quotas_(pick(1, 3)) {
    for (Quota& quota : quotas_) {
      quota = pick_quota();
      quota.is_rate_free = quota.algorithm == Algorithm::token_bucket && pick(0, 2) == 2;
    }
  }

  Micros pause() { return pick_pause(any_quota()); }

  Ask next(Operation operation) {
    constexpr std::array<std::string_view, 3> names{"a", "b", "c"};
    if (pick(0, 24) == 24) {
      Quota& quota = any_quota();
      quota = pick_changed(quota);
    }
    const auto subject = static_cast<std::uint32_t>(pick(0, 4) / 4);
    const auto chosen = pick(1, (1 << quotas_.size()) - 1);
    Ask all{operation, {}};
    for (std::size_t i = 0; i < quotas_.size(); ++i) {
      if ((chosen >> i) % 2 == 0) continue;
      all.charges.push_back(ask(operation, quotas_[i], pick_cost(quotas_[i]), subject).charges[0]);
      all.charges.back().limit = names.at(i);
      if (pick(0, 3) == 3) all.charges.back().demand.max_delay = pick_pause(quotas_[i]);
    }
    RC_LOG() << all << "\n";
    return all;
  }

  std::vector<Ask> next_batch() {
    std::vector<Ask> asks(pick(1, 5));
    std::ranges::generate(asks, [&] { return next(pick_operation()); });
    return asks;
  }

 private:
  Quota& any_quota() { return quotas_.at(pick(0, std::ssize(quotas_) - 1)); }

  std::vector<Quota> quotas_;
};

Answer answer_by_the_algorithms(const Ask& asked, std::map<std::string, State>& states, Time now) {
  const AskedJob job(asked);
  std::vector<Account> accounts;
  for (const Charge& charge : asked.charges) {
    const State unused = unused_state(charge.demand.quota.algorithm);
    accounts.push_back(job.account(
        accounts.size(), states.try_emplace(redis::key_of("", charge), unused).first->second));
  }
  Answer answer{apply(asked.operation, accounts, now), {}, {}};
  for (const auto [demand, state, receipt] : accounts) {
    answer.readings.push_back(read(asked.operation, answer.accepted, *demand, *state, now));
  }
  return answer;
}

RC_GTEST_PROP(Properties, TheStoresAgreeFieldForField, ()) {
  StoreUnderTest memory(StoreKind::memory);
  StoreUnderTest redis(StoreKind::redis);
  Traffic traffic;
  for (int step = 0; step < steps; ++step) {
    memory.clock->advance(traffic.pause());
    redis.clock->set(memory.clock->now());
    const auto asks = traffic.next_batch();
    RC_ASSERT(memory.run_together(asks) == redis.run_together(asks));
  }
  for (const std::string& key : shared_redis().keys()) {
    RC_ASSERT(shared_redis().call({"PTTL", key}).integer > 0);
  }
}

RC_GTEST_PROP(Properties, TheStoresAgreeAfterGiveBacks, ()) {
  StoreUnderTest memory(StoreKind::memory);
  StoreUnderTest redis(StoreKind::redis);
  Traffic traffic;
  std::vector<Ask> undoable;
  for (int step = 0; step < steps; ++step) {
    memory.clock->advance(traffic.pause() / pick_magnitude(1, 1000));
    redis.clock->set(memory.clock->now());
    std::vector<Ask> asks{traffic.next(pick_operation())};
    if (!undoable.empty() && pick(0, 2) == 2) {
      const auto chosen = undoable.end() - pick_magnitude(1, std::ssize(undoable));
      asks.insert(asks.begin(), *chosen);
      undoable.erase(chosen);
    }
    const Answer answer = memory.run_together(asks).back();
    RC_ASSERT(redis.run_together(asks).back() == answer);
    if (answer.accepted && takes(asks.back().operation)) {
      undoable.push_back(undoing(asks.back(), answer));
    }
  }
}

// The memory store takes no write-back, so here the algorithms stand in for it.
RC_GTEST_PROP(Properties, RedisFollowsTheAlgorithmsThroughWriteBacks, ()) {
  StoreUnderTest redis(StoreKind::redis);
  std::map<std::string, State> states;
  Traffic traffic;
  for (int step = 0; step < steps; ++step) {
    redis.clock->advance(traffic.pause() / pick_magnitude(1, 100));
    const Time now = redis.clock->now();
    std::vector<Ask> asks(pick(1, 3));
    std::vector<Answer> expected;
    for (Ask& asked : asks) {
      asked = traffic.next(pick(0, 1) == 1 ? write_back : pick_operation());
      for (std::size_t i = 0; i < asked.charges.size() && asked.operation == write_back; ++i) {
        const Micros period = asked.charges[i].demand.quota.period;
        const Time mark = now + Micros(pick(-period.count() / 4, 2 * period.count()));
        asked.receipts.push_back({now, pick(0, 1) == 1 ? round_up(mark, period) : mark});
      }
      expected.push_back(answer_by_the_algorithms(asked, states, now));
    }
    RC_ASSERT(redis.run_together(asks) == expected);
  }
  for (const std::string& key : shared_redis().keys()) {
    RC_ASSERT(shared_redis().call({"PTTL", key}).integer > 0);
  }
}

RC_GTEST_PROP(Properties, RedisFollowsTheLockoutThroughWriteBacks, ()) {
  StoreUnderTest redis(StoreKind::redis);
  std::map<std::string, State> states;
  for (int step = 0; step < steps; ++step) {
    redis.clock->advance(Millis(pick(0, 10)));
    const Time now = redis.clock->now();
    const Quota quota =
        Lockout::quota_of({.forget_after = Millis(pick(1, 20))}, Millis(pick(1, 20)));
    const std::array kinds{ask(check, quota),
                           ask(peek, quota),
                           ask(charge, quota),
                           ask(reset, quota),
                           ask(undo, quota),
                           ask(charge, quota, 2 * pick(1, 4)),
                           ask(write_back, quota, pick(2, 9))};
    std::vector<Ask> asks(pick(1, 3));
    std::vector<Answer> expected;
    for (Ask& asked : asks) {
      asked = kinds.at(pick(0, kinds.size() - 1));
      if (asked.operation >= undo) asked.receipts.push_back({now, now + Millis(pick(-5, 40))});
      expected.push_back(answer_by_the_algorithms(asked, states, now));
    }
    RC_ASSERT(redis.run_together(asks) == expected);
  }
}

// The memory store's clock never steps back, so here the algorithms stand in for it.
RC_GTEST_PROP(Properties, RedisFollowsTheAlgorithmsWhenTheClockStepsBack, ()) {
  StoreUnderTest redis(StoreKind::redis);
  std::map<std::string, State> states;
  Traffic traffic;
  for (int step = 0; step < steps; ++step) {
    redis.clock->advance(pick(0, 3) == 3 ? -traffic.pause() : traffic.pause());
    const Time now = redis.clock->now();
    const Ask asked = traffic.next(pick_operation());
    const Answer expected = answer_by_the_algorithms(asked, states, now);
    RC_ASSERT(redis.run(asked) == expected);
  }
}

class EveryStore : public testing::TestWithParam<StoreKind> {};
INSTANTIATE_TEST_SUITE_P(Properties, EveryStore,
                         testing::Values(StoreKind::memory, StoreKind::redis));

struct Use {
  Time time;
  Amount cost;
};

/// The definitions of the algorithms, worked from the whole history with no state or shortcut.
class History {
 public:
  explicit History(const Quota& quota) : quota_(quota), period_(quota.period) {}

  void add(Use use) {
    if (use.time >= window_.end) window_ = window_at(quota_, use.time);
    uses_.insert(uses_.begin(), use);
  }

  /// What counts against the capacity, times the period so that fractions stay exact.
  [[nodiscard]] Wide load(Time now) const {
    Wide total = 0;
    Wide worst = 0;
    for (const Use& use : uses_) {
      total += use.cost * weight(use, now);
      // A bucket admits at most its burst plus the refill, over any span that ends now.
      worst = std::max(worst, total - (Wide((now - use.time).count()) * quota_.count));
    }
    return quota_.is_bucket() ? worst : total;
  }

 private:
  [[nodiscard]] Wide weight(const Use& use, Time now) const {
    const Wide whole = period_.count();
    if (quota_.algorithm == Algorithm::sliding_log) {
      const Micros step(quota_.count > 1000 ? (period_.count() + 999) / 1000 : 1);
      return now < round_up(use.time + period_, step) ? whole : 0;
    }
    if (quota_.algorithm == Algorithm::fixed_window) {
      return now < window_.end && use.time >= window_.start ? whole : 0;
    }
    if (quota_.algorithm == Algorithm::sliding_window) {
      const Time start = round_down(now, period_);
      if (use.time >= start) return whole;
      return use.time >= start - period_ ? (start + period_ - now).count() : 0;
    }
    return whole;
  }

  Quota quota_;
  Micros period_;
  Window window_{};
  /// Newest first.
  std::vector<Use> uses_;
};

TEST_P(EveryStore, AdmitsExactlyWhatTheBoundAllows) {
  EXPECT_TRUE(rc::check([] {
    StoreUnderTest store(GetParam());
    const Quota quota = pick_quota();
    const Wide period = quota.period.count();
    History history(quota);
    for (int step = 0; step < steps; ++step) {
      store.clock->advance(pick_pause(quota));
      const Time now = store.clock->now();
      const Wide ahead = history.load(now);
      const auto available = static_cast<Amount>(((quota.capacity * period) - ahead) / period);
      // The edge is where rounding goes wrong.
      const Amount cost =
          pick(0, 2) == 2 ? std::min(available + pick(0, 1), max_amount) : pick_cost(quota);
      RC_LOG() << ask(check, quota, cost) << " at " << now.time_since_epoch().count() << "\n";
      const Answer answer = store.run(ask(check, quota, cost));

      RC_ASSERT(answer.accepted == (cost <= available));
      RC_ASSERT(answer.readings[0].remaining == available - (answer.accepted ? cost : 0));
      if (!answer.accepted || cost == 0) continue;
      history.add({now, cost});
      const bool leaks = quota.algorithm == Algorithm::leaky_bucket;
      RC_ASSERT(answer.readings[0].delay == micros(leaks ? ceil_div(ahead, quota.count) : 0));
    }
  }));
}

TEST_P(EveryStore, AGiveBackNeverLeavesMoreThanIfTheChargeHadNotHappened) {
  EXPECT_TRUE(rc::check([] {
    StoreUnderTest store(GetParam());
    const Quota quota = pick_quota();
    // An unaligned window would open at another time without the charge.
    RC_PRE(quota.algorithm != Algorithm::fixed_window ||
           quota.alignment != Alignment::first_request);
    History others(quota);
    std::vector<Ask> undoable;
    for (int step = 0; step < steps; ++step) {
      store.clock->advance(pick_pause(quota) / pick_magnitude(1, 100));
      const Ask asked = ask(check, quota, pick_cost(quota));
      const Answer answer = store.run(asked);
      if (answer.accepted && pick(0, 2) == 2) {
        undoable.push_back(undoing(asked, answer));
      } else if (answer.accepted && asked.charges[0].demand.cost > 0) {
        others.add({store.clock->now(), asked.charges[0].demand.cost});
      }
      while (!undoable.empty() && pick(0, 2) == 2) {
        store.run(undoable.front());
        undoable.erase(undoable.begin());
      }
      const Wide remaining = store.run(ask(peek, quota, 0)).readings[0].remaining;
      const Wide spare =
          ((quota.capacity - remaining) * quota.period.count()) - others.load(store.clock->now());
      RC_ASSERT(static_cast<bool>(spare >= 0));
    }
  }));
}

TEST_P(EveryStore, ARetryPassesAtTheWaitAndNoEarlier) {
  EXPECT_TRUE(rc::check([] {
    constexpr Time latest = new_year + std::chrono::years(100);
    StoreUnderTest store(GetParam());
    Traffic traffic;
    for (int step = 0; step < steps && store.clock->now() < latest; ++step) {
      store.clock->advance(traffic.pause());
      const Ask asked = traffic.next(pick_operation());
      const Answer answer = store.run(asked);
      if (answer.accepted || asked.operation == charge) continue;

      Micros wait{};
      for (const Reading& reading : answer.readings) {
        wait = std::max(wait, reading.wait.value_or(Micros::max()));
      }
      if (wait == Micros::max() || pick(0, 1) == 0) continue;
      const Time denied_at = store.clock->now();
      const Millis advertised = std::chrono::ceil<Millis>(wait);
      for (const Micros after : {Micros(advertised - Millis(1)), wait - Micros(1)}) {
        store.clock->set(denied_at + after);
        RC_ASSERT(!store.run(asked).accepted);
      }
      store.clock->set(denied_at + (pick(0, 1) == 0 ? advertised : wait));
      RC_ASSERT(store.run(asked).accepted);
    }
  }));
}

TEST_P(EveryStore, DenialsAndPeeksChangeNothing) {
  EXPECT_TRUE(rc::check([] {
    StoreUnderTest store(GetParam());
    StoreUnderTest spared(StoreKind::memory);
    Traffic traffic;
    for (int step = 0; step < steps; ++step) {
      store.clock->advance(traffic.pause());
      spared.clock->set(store.clock->now());
      const Ask asked = traffic.next(pick_operation());
      const Answer answer = store.run(asked);
      // One store never sees the denials and peeks, and must still give the same answers.
      if (answer.accepted && asked.operation != peek) RC_ASSERT(spared.run(asked) == answer);
    }
  }));
}

}  // namespace
}  // namespace ratewell::test
