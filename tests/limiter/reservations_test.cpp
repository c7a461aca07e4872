#include <map>
#include <thread>

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "ratewell/limiter.hpp"
#include "support/scenario.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class ReservationTest : public testing::TestWithParam<StoreKind> {
 protected:
  Limiter limiter_with(const std::string& limits) {
    return Limiter(Rules::from_yaml("limits: [" + limits + "]"), options_for(GetParam(), clock));
  }

  static Request named(std::string id, std::optional<Amount> cost = {}) {
    return {.cost = cost, .reservation = std::move(id)};
  }

  static std::vector<Amount> used_of(const Decision& decision) {
    std::vector<Amount> used;
    used.reserve(decision.limits.size());
    for (const LimitDecision& limit : decision.limits) used.push_back(limit.used);
    return used;
  }

  static std::optional<Cause> cause_of(const Decision& decision) {
    return decision.failure() != nullptr ? std::optional(decision.failure()->cause) : std::nullopt;
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
};

using Used = std::vector<Amount>;

INSTANTIATE_TEST_SUITE_P(Library, ReservationTest,
                         testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(ReservationTest, ALateSettlementFreesNothingOfAnothers) {
  for (const StateKind& kind : algorithm_kinds) {
    Limiter limiter =
        limiter_with(fmt::format("{{name: a, rate: 1000/2s, algorithm: {}}}", kind.name));
    ASSERT_TRUE(limiter.reserve(named("first", 1000)).allowed());
    clock->advance(kind.algorithm == Algorithm::sliding_window ? 4s : 2200ms);
    ASSERT_TRUE(limiter.check({.cost = 1000}).allowed()) << kind.name;
    const Decision settled = limiter.settle(named("first", 100));
    EXPECT_EQ(settled.applied, true);
    EXPECT_EQ(settled.limits.at(0).remaining, 0) << kind.name;
  }
}

TEST_P(ReservationTest, ADenialByEitherKindOfLimitChargesNeither) {
  Limiter limiter = limiter_with("{name: a, rate: 2/hour}, {name: b, concurrent: 1}");
  EXPECT_TRUE(limiter.reserve(named("1")).allowed());
  const Decision busy = limiter.reserve(named("2"));
  EXPECT_EQ(std::tuple(busy.retry_after(), used_of(busy), busy.reservation),
            std::tuple(250ms, Used{1, 1}, ""));
  EXPECT_EQ(used_of(limiter.settle(named("1", 2))), (Used{2, 0}));
  EXPECT_EQ(used_of(limiter.reserve(named("2"))), (Used{2, 0}));
}

TEST_P(ReservationTest, EachLimitReadsItsOwnRealCost) {
  Limiter limiter = limiter_with(
      "{name: a, rate: 99/hour}, {name: b, rate: 99/hour, cost: tokens}, "
      "{name: c, rate: 99/hour, cost: 5}");
  const auto settled = [&](Request real) {
    for (const char* name : {"a", "b", "c"}) EXPECT_TRUE(limiter.reset({.limit = name}).allowed());
    real.reservation = limiter.reserve({.attributes = {{"tokens", "10"}}, .cost = 2}).reservation;
    return used_of(limiter.settle(real));
  };
  EXPECT_EQ(settled({}), (Used{2, 10, 5}));
  EXPECT_EQ(settled({.cost = 7}), (Used{7, 10, 5}));
  EXPECT_EQ(settled({.attributes = {{"tokens", "200"}}}), (Used{2, 200, 5}));
  EXPECT_EQ(settled({.attributes = {{"tokens", "200"}}, .cost = 0}), (Used{0, 0, 0}));
}

TEST_P(ReservationTest, AChargeThatADebtHasExtendedCanStillBeCorrected) {
  Limiter limiter = limiter_with("{name: a, rate: 100/minute}");
  for (const char* id : {"over", "under"}) {
    EXPECT_TRUE(limiter.reserve(named(id, 50)).allowed());
    clock->advance(1s);
  }
  EXPECT_EQ(used_of(limiter.settle(named("over", 60))), Used{110});
  EXPECT_EQ(used_of(limiter.settle(named("under", 5))), Used{65});
}

TEST_P(ReservationTest, AfterAResetItGivesNothingBackAndCannotBeRenewed) {
  for (const char* keys : {"rate: 9/day, algorithm: fixed_window, align: clock", "concurrent: 9"}) {
    Limiter limiter = limiter_with(fmt::format("{{name: a, {}}}", keys));
    EXPECT_TRUE(limiter.reserve(named("before", 5)).allowed());
    EXPECT_TRUE(limiter.reset({}).allowed());
    EXPECT_TRUE(limiter.reserve(named("after", 9)).allowed());
    EXPECT_EQ(limiter.renew(named("before")).applied, false);
    EXPECT_EQ(used_of(limiter.settle(named("before", 0))), Used{9});
  }
}

TEST_P(ReservationTest, ARepeatIsAllowedThroughADebtAndStartsNoLockout) {
  Limiter limiter = limiter_with("{name: a, rate: 1/hour, lockout: 2h}, {name: b, concurrent: 1}");
  EXPECT_TRUE(limiter.reserve(named("id")).allowed());
  EXPECT_TRUE(limiter.charge({.cost = 5}).allowed());
  const Decision again = limiter.reserve(named("id"));
  EXPECT_EQ(std::tuple(again.reservation, used_of(again)), std::tuple("id", Used{6, 1}));
  EXPECT_EQ(limiter.peek({}).limits.at(0).reason, Reason::none);
}

TEST_P(ReservationTest, ARepeatKeepsItsPlaceInALeakyBucket) {
  Limiter limiter = limiter_with("{name: a, rate: 1/s, burst: 9, algorithm: leaky_bucket}");
  EXPECT_TRUE(limiter.check({.cost = 3}).allowed());
  EXPECT_EQ(limiter.reserve(named("id")).delay(), 3s);
  clock->advance(1s);
  EXPECT_EQ(limiter.reserve(named("id")).delay(), 2s);
}

TEST_P(ReservationTest, ACheckTakesSlotsOnlyUnderAnId) {
  Limiter limiter = limiter_with("{name: a, rate: 9/hour}, {name: b, concurrent: 2, per: user}");
  const Decision plain = limiter.check({.attributes = {{"user", "ann"}}});
  EXPECT_EQ(used_of(limiter.peek({.attributes = {{"user", "ann"}}, .limit = "b"})), Used{0});
  EXPECT_EQ(plain.skipped, (std::vector<SkippedLimit>{{"b", "reservation"}}));
  EXPECT_EQ(limiter.check(named("id")).reservation, "");

  Request request{.attributes = {{"user", "ann"}}, .reservation = "id"};
  EXPECT_EQ(limiter.check(request).reservation, "id");
  request.cost = 0;
  EXPECT_EQ(used_of(limiter.settle(request)), (Used{3, 0}));
}

TEST_P(ReservationTest, SlotsFollowOverridesTheRequestsCountAndShadow) {
  Limiter limiter = limiter_with(
      "{name: a, concurrent: 1, count_from: seats, overrides: [{match: {plan: pro}, concurrent: "
      "2}]},"
      "{name: b, concurrent: 1, shadow: true}");
  EXPECT_TRUE(limiter.reserve(named("1")).allowed());
  EXPECT_FALSE(limiter.reserve({}).allowed());
  EXPECT_FALSE(limiter.reserve({.attributes = {{"plan", "pro"}}}).limits.at(1).allowed());
  EXPECT_EQ(used_of(limiter.reserve({.attributes = {{"seats", "3"}}})), (Used{3, 1}));
  EXPECT_EQ(used_of(limiter.settle(named("1"))), (Used{2, 0}));
}

TEST_P(ReservationTest, TenThousandMayBeOpen) {
  for (const char* keys : {"rate: 1_000_000/hour", "concurrent: 1_000_000"}) {
    Options options = options_for(GetParam(), clock);
    options.max_memory = Options().max_memory;
    Limiter limiter(Rules::from_yaml(fmt::format("limits: [{{name: a, {}}}]", keys)), options);
    for (int i = 0; i < 10'000; ++i) limiter.reserve_async(named(std::to_string(i)), nullptr);
    const Decision crowded = limiter.reserve({});
    EXPECT_EQ(std::tuple(crowded.retry_after(), used_of(crowded), crowded.limits.at(0).reason),
              std::tuple(250ms, Used{10'000}, Reason::too_many_reservations));
    EXPECT_EQ(limiter.settle(named("5000")).applied, true);
    EXPECT_TRUE(limiter.reserve({}).allowed());
    clock->advance(1min);
    EXPECT_TRUE(limiter.reserve({}).allowed());
  }
}

TEST_P(ReservationTest, BadInputChangesNothing) {
  Limiter limiter = limiter_with("{name: a, rate: 9/hour}");
  for (const Request& request : {Request{.ttl = 0ms}, Request{.ttl = 24h + 1ms}, named("a\n"),
                                 named(std::string(129, 'a')), named("id", -1)}) {
    EXPECT_EQ(cause_of(limiter.reserve(request)), Cause::bad_request);
  }
  EXPECT_EQ(cause_of(limiter.settle({})), Cause::bad_request);
  EXPECT_EQ(cause_of(limiter.charge(named("id"))), Cause::bad_request);
  EXPECT_EQ(cause_of(limiter.check({.ttl = 1s})), Cause::bad_request);
  EXPECT_EQ(used_of(limiter.peek({})), Used{0});
}

TEST_P(ReservationTest, ASettlementPastTheLargestDebtLeavesItOpen) {
  Limiter limiter = limiter_with("{name: a, rate: 1/day, burst: 5}");
  EXPECT_TRUE(limiter.reserve(named("id")).allowed());
  EXPECT_EQ(cause_of(limiter.settle(named("id", max_amount))), Cause::bad_request);
  EXPECT_EQ(used_of(limiter.settle(named("id", 3))), Used{3});
}

TEST_P(ReservationTest, AScopeSettlesOnEveryWayOut) {
  Limiter limiter =
      limiter_with("{name: a, rate: 99/hour, cost: tokens}, {name: b, concurrent: 1}");
  const Request request{.attributes = {{"tokens", "10"}}};
  const auto fail_at_work = [&] {
    Reservation held = limiter.reservation(request);
    EXPECT_FALSE(limiter.reservation(request));
    held.set_attribute("tokens", "3");
    throw std::runtime_error("the work failed");
  };
  EXPECT_THROW(fail_at_work(), std::runtime_error);
  EXPECT_EQ(used_of(limiter.peek(request)), (Used{3, 0}));

  Reservation held = limiter.reservation(request);
  held.set_cost(0);
  EXPECT_EQ(used_of(held.settle()), (Used{3, 0}));
  EXPECT_EQ(held.settle().applied, false);
}

TEST(ReservationThreads, AScopesRenewalFindsThatItIsLost) {
  const auto clock = std::make_shared<ManualClock>(new_year);
  Limiter limiter(Rules::from_yaml("limits: [{name: a, concurrent: 1}]"), {.clock = clock});
  const Reservation held = limiter.reservation({.ttl = 30ms});
  EXPECT_FALSE(held.is_lost());
  clock->advance(1s);
  while (!held.is_lost()) std::this_thread::yield();
  EXPECT_TRUE(limiter.reservation({}));
}

/// The manual's words. It keeps every use as it should stand in the end, and adds them up afresh.
class ReservationModel {
 public:
  static constexpr Amount slots = 12;

  /// Nothing for a conflict.
  std::optional<bool> reserve(const std::string& id, Amount cost, Micros ttl, Time now) {
    if (const Entry* known = find(id, now)) {
      return is_open(*known, now) && known->estimate == cost ? std::optional(true) : std::nullopt;
    }
    if (slots_in_use(now) + cost > slots) return false;
    entries_[id] = {now + ttl, ttl, cost, uses_.size()};
    uses_.emplace_back(now, cost);
    return true;
  }

  bool renew(const std::string& id, Time now) {
    Entry* known = find(id, now);
    if (known == nullptr || !is_open(*known, now)) return false;
    known->ends_at = now + known->ttl;
    return true;
  }

  bool settle(const std::string& id, std::optional<Amount> cost, Time now) {
    Entry* known = find(id, now);
    if (known == nullptr || known->is_settled) return false;
    if (cost > known->estimate) uses_.emplace_back(now, cost.value_or(0) - known->estimate);
    if (cost < known->estimate && is_open(*known, now))
      uses_[known->use].second = cost.value_or(known->estimate);
    known->is_settled = true;
    known->ends_at = now;
    return true;
  }

  void charge(Amount cost, Time now) { uses_.emplace_back(now, cost); }

  [[nodiscard]] Amount slots_in_use(Time now) const {
    Amount sum = 0;
    for (const auto& [id, entry] : entries_) sum += is_open(entry, now) ? entry.estimate : 0;
    return sum;
  }

  /// Under a period of a second, in millionths. The bucket regains 10 a second.
  [[nodiscard]] Amount use(Algorithm algorithm, Time now) const {
    constexpr Amount whole = 1'000'000;
    const Time second = std::chrono::floor<std::chrono::seconds>(now);
    Amount sum = 0;
    Time last = now;
    for (const auto& [time, cost] : uses_) {
      if (algorithm == Algorithm::token_bucket) {
        sum = std::max<Amount>(sum - (10 * std::max((time - last).count(), Amount{0})), 0) +
              (cost * whole);
        last = time;
      } else if (algorithm == Algorithm::sliding_log ? time + 1s > now : time >= second) {
        sum += cost * whole;
      } else if (algorithm == Algorithm::sliding_window && time >= second - 1s) {
        sum += cost * (second + 1s - now).count();
      }
    }
    if (algorithm == Algorithm::token_bucket)
      sum = std::max<Amount>(sum - (10 * (now - last).count()), 0);
    return (sum + whole - 1) / whole;
  }

 private:
  struct Entry {
    Time ends_at;
    Micros ttl;
    Amount estimate;
    std::size_t use;
    bool is_settled = false;
  };

  static bool is_open(const Entry& entry, Time now) {
    return !entry.is_settled && now < entry.ends_at;
  }

  Entry* find(const std::string& id, Time now) {
    const auto found = entries_.find(id);
    const bool is_remembered =
        found != entries_.end() && now < found->second.ends_at + found->second.ttl;
    return is_remembered ? &found->second : nullptr;
  }

  std::map<std::string, Entry> entries_;
  std::vector<std::pair<Time, Amount>> uses_;
};

// With few ids and any call at any time, calls come repeated, out of order, or never.
TEST_P(ReservationTest, ItFollowsTheModel) {
  EXPECT_TRUE(rc::check([this] {
    const auto [algorithm, keys] =
        std::to_array<std::pair<Algorithm, const char*>>(
            {{Algorithm::sliding_log, "rate: 1000/s"},
             {Algorithm::sliding_window, "rate: 1000/s, algorithm: sliding_window"},
             {Algorithm::fixed_window, "rate: 1000/s, algorithm: fixed_window, align: clock"},
             {Algorithm::token_bucket, "rate: 10/s, burst: 1000"}})
            .at(pick(0, 3));
    Limiter limiter =
        limiter_with(fmt::format("{{name: a, {}}}, {{name: b, concurrent: 12}}", keys));
    ReservationModel model;

    for (int step = 0; step < 70; ++step) {
      clock->advance(50ms * pick(0, 1) * pick_magnitude(1, 20));
      const Time now = clock->now();
      Request request = named(std::to_string(pick(0, 5)), pick(0, 1) == 0 ? 4 : pick(0, 9));
      const auto call = pick(0, 9);
      if (call < 4) {
        const Millis ttl = 100ms * pick(1, 15);
        request.ttl = ttl;
        const auto expected =
            model.reserve(request.reservation, request.cost.value_or(1), ttl, now);
        const Decision decision = limiter.reserve(request);
        RC_ASSERT((expected ? decision.failure() == nullptr && decision.allowed() == *expected
                            : cause_of(decision) == Cause::conflict));
      } else if (call < 6) {
        RC_ASSERT(limiter.renew(request).applied == model.renew(request.reservation, now));
      } else if (call < 9) {
        if (call == 8) request.cost.reset();
        RC_ASSERT(limiter.settle(request).applied ==
                  model.settle(request.reservation, request.cost, now));
      } else {
        RC_ASSERT(limiter.check({.cost = 3}).allowed());
        model.charge(3, now);
      }
      const Used used = used_of(limiter.peek({}));
      RC_ASSERT(used.at(1) == model.slots_in_use(now) && used.at(1) <= ReservationModel::slots);
      // A bucket may give back less, since it cannot tell whose refill was spent.
      RC_ASSERT((algorithm == Algorithm::token_bucket ? used.at(0) >= model.use(algorithm, now)
                                                      : used.at(0) == model.use(algorithm, now)));
    }
    for (const std::string& key : shared_redis().keys())
      RC_ASSERT(shared_redis().call({"PTTL", key}).integer != -1);
  }));
}

TEST(Reservations, BothStoresGiveTheSameAnswersAtTheLimitAndInBatches) {
  EXPECT_TRUE(rc::check([] {
    const auto clock = std::make_shared<ManualClock>(new_year);
    const Rules rules =
        Rules::from_yaml(fmt::format("limits: [{{name: a, rate: 20/minute, algorithm: {}}}, "
                                     "{{name: b, concurrent: 15, per: user}}]",
                                     algorithm_kinds[pick(0, 4)].name));
    std::array<std::map<int, Decision>, 2> answers;
    std::array limiters{Limiter(rules, options_for(StoreKind::memory, clock)),
                        Limiter(rules, options_for(StoreKind::redis, clock))};
    for (int step = 0, fresh = 0; step < 60; ++step) {
      const auto call = pick(0, 11);
      Request request{.attributes = {{"user", "ann"}}, .cost = pick(0, 9)};
      if (call > 2) request.reservation = std::to_string(call < 7 ? ++fresh : pick(0, fresh));
      if (call == 0) request.limit = pick(0, 1) == 0 ? "a" : "b";
      const auto method =
          std::array{&Limiter::reset_async,   &Limiter::check_async, &Limiter::charge_async,
                     &Limiter::reserve_async, &Limiter::renew_async, &Limiter::settle_async}
              .at(call < 3 ? call : 3 + (call > 6 ? 1 : 0) + (call > 7 ? 1 : 0));
      const bool pauses = step == 59 || pick(0, 2) == 0;
      for (std::size_t i = 0; i < 2; ++i) {
        (limiters.at(i).*method)(request, [&answer = answers.at(i)[step]](Decision decision) {
          answer = std::move(decision);
        });
        if (pauses) (void)limiters.at(i).peek({.attributes = request.attributes});
      }
      if (pauses) clock->advance(1s * pick_magnitude(1, 50));
    }
    for (int step = 0; step < 60; ++step) RC_ASSERT(answers[0][step] == answers[1][step]);
  }));
}

}  // namespace
}  // namespace ratewell::test
