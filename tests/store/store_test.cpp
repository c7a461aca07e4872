#include <string>
#include <tuple>

#include <gtest/gtest.h>

#include "rules/syntax/quota_spec.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class EveryAlgorithm : public testing::TestWithParam<std::tuple<StoreKind, Algorithm>> {
 protected:
  static Quota rate(std::string_view text) { return quota(std::get<1>(GetParam()), text); }

  StoreUnderTest store{std::get<0>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(Stores, EveryAlgorithm,
                         testing::Combine(testing::Values(StoreKind::memory, StoreKind::redis),
                                          testing::ValuesIn(all_algorithms)),
                         [](const auto& test) {
                           const bool redis = std::get<0>(test.param) == StoreKind::redis;
                           return (redis ? "redis_" : "memory_") +
                                  std::string(name_of(std::get<1>(test.param)));
                         });

TEST_P(EveryAlgorithm, AClockThatStepsBackCreatesNoCapacity) {
  int admitted = 0;
  for (const auto& [second, attempts] : {std::pair(10s, 5), {9s, 1}, {10s, 5}}) {
    store.clock->set(new_year + second);
    admitted += store.admit(attempts, rate("5/s"));
  }
  EXPECT_EQ(admitted, 5);
}

TEST_P(EveryAlgorithm, AChangedCountKeepsWhatWasUsed) {
  EXPECT_EQ(store.admit(20, rate("100/hour")), 20);
  EXPECT_FALSE(store.run(ask(check, rate("10/hour"))).accepted);
  const Answer raised = store.run(ask(check, rate("30/hour")));
  EXPECT_TRUE(raised.accepted);
  EXPECT_EQ(raised.readings[0].remaining, 9);
}

TEST_P(EveryAlgorithm, AChangedPeriodStartsAfresh) {
  EXPECT_EQ(store.admit(3, rate("2/hour")), 2);
  EXPECT_EQ(store.admit(3, rate("2/10s")), 2);
}

TEST_P(EveryAlgorithm, DebtStopsAtItsCeilingAndTheRefusalChangesNothing) {
  const Quota large = rate("1000000000000/hour");
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(store.run(ask(charge, large, max_amount)).accepted);
  const Answer before = store.run(ask(peek, large));
  EXPECT_FALSE(store.run(ask(charge, large, 1)).accepted);
  EXPECT_EQ(store.run(ask(peek, large)), before);
}

TEST_P(EveryAlgorithm, ADebtOnARateOfZeroEnds) {
  EXPECT_TRUE(store.run(ask(charge, rate("0/m"), 1)).accepted);
  EXPECT_FALSE(store.run(ask(check, rate("0/m"), 0)).accepted);
  store.clock->advance(2min);
  EXPECT_TRUE(store.run(ask(check, rate("0/m"), 0)).accepted);
}

TEST_P(EveryAlgorithm, TenThousandLimitsAreAllOrNothing) {
  Ask all;
  for (std::uint32_t subject = 0; subject < 10'000; ++subject) {
    all.charges.push_back(ask(check, rate("2/hour"), 1, subject).charges[0]);
  }
  EXPECT_TRUE(store.run(all).accepted);
  EXPECT_TRUE(store.run(ask(check, rate("2/hour"), 1, 9'999)).accepted);
  const Answer denied = store.run(all);
  EXPECT_FALSE(denied.accepted);
  EXPECT_EQ(denied.readings.front().remaining, 1);
  EXPECT_EQ(denied.readings.back().remaining, 0);
}

TEST_P(EveryAlgorithm, AnUntouchedChargeIsGivenBackWhole) {
  store.run(ask(check, rate("10/hour"), 3));
  const Ask taken = ask(check, rate("10/hour"), 5);
  const Answer answer = store.run(taken);
  store.clock->advance(1s);
  store.run(undoing(taken, answer));
  EXPECT_EQ(store.run(ask(peek, rate("10/hour"))).readings[0].remaining, 7);
}

TEST_P(EveryAlgorithm, AGiveBackAfterItsChargeHasEndedTakesNobodyElses) {
  const Ask taken = ask(check, rate("10/s"), 5);
  const Answer answer = store.run(taken);
  store.clock->advance(2s);
  store.run(ask(check, rate("10/s"), 10));
  store.run(undoing(taken, answer));
  EXPECT_EQ(store.run(ask(peek, rate("10/s"))).readings[0].remaining, 0);
}

class BothStores : public testing::TestWithParam<StoreKind> {
 protected:
  StoreUnderTest store{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Stores, BothStores, testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(BothStores, ABucketRefillsAtItsStoredRateUntilItsNextCharge) {
  const Quota slow = quota(Algorithm::token_bucket, "1/s", 10);
  const Quota fast = quota(Algorithm::token_bucket, "10/s", 10);
  store.run(ask(check, slow, 10));
  store.clock->advance(2500ms);
  EXPECT_EQ(store.run(ask(peek, fast, 3)).readings[0].wait, 500ms);
  // 7.5 used rounds up to 8, and with this one, 9 drain at the new rate.
  EXPECT_EQ(store.run(ask(check, fast)).readings[0].reset_after, 900ms);
}

TEST_P(BothStores, ABucketTouchedSinceGetsBackTheCostLessTheRefill) {
  const Quota bucket = quota(Algorithm::token_bucket, "1000/s", 10);
  const Ask first = ask(check, bucket, 10);
  const Answer answer = store.run(first);
  store.clock->advance(5ms);
  ASSERT_TRUE(store.run(ask(check, bucket, 5)).accepted);
  store.run(undoing(first, answer));
  EXPECT_EQ(store.run(ask(peek, bucket)).readings[0].remaining, 5);
}

TEST_P(BothStores, ALogGivesBackItsOwnEntryAndNotTheNewest) {
  const Quota log = quota(Algorithm::sliding_log, "2/m");
  const Answer answer = store.run(ask(check, log));
  store.clock->advance(30s);
  store.run(ask(check, log));
  store.run(undoing(ask(check, log), answer));
  EXPECT_EQ(store.run(ask(check, log, 2)).readings[0].wait, 60s);
}

TEST_P(BothStores, ABucketTakesNoDebtBeyondTwentyYears) {
  const Quota daily = quota(Algorithm::token_bucket, "1/day");
  EXPECT_TRUE(store.run(ask(charge, daily, 7320)).accepted);
  EXPECT_FALSE(store.run(ask(charge, daily, 1)).accepted);
}

TEST_P(BothStores, ALongLogFindsWaitsAndRefundsFarFromItsEnds) {
  const Quota log = quota(Algorithm::sliding_log, "1000/hour");
  for (int second = 0; second < 1000; ++second) {
    store.clock->set(new_year + second * 1s);
    ASSERT_TRUE(store.run(ask(check, log)).accepted);
  }
  EXPECT_EQ(store.run(ask(check, log, 600)).readings[0].wait, 3600s + 599s - 999s);
  EXPECT_EQ(store.run(ask(refund, log, 300)).readings[0].reset_after, 3600s + 699s - 999s);
  store.clock->set(new_year + 3600s + 449s);
  EXPECT_EQ(store.run(ask(check, log)).readings[0].remaining, 749);
}

TEST_P(BothStores, ALogThatIsNeverEmptyStaysExactAsItsRunningTotalGrows) {
  const Quota log = quota(Algorithm::sliding_log, "1000000000000/s");
  constexpr Amount third = 333'333'333'333;
  store.run(ask(check, log, third));
  for (int step = 0; step < 2000; ++step) {
    store.clock->advance(500ms);
    ASSERT_EQ(store.run(ask(check, log, third)).readings[0].remaining, third + 1) << step;
  }
}

}  // namespace
}  // namespace ratewell::test
