#include "limiter/envoy_call.hpp"

#include <gmock/gmock.h>

#include "limiter/decide.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class EnvoyRoles : public testing::TestWithParam<StoreKind> {
 protected:
  struct Use {
    std::string_view limit;
    Role role;
    Amount cost;
    RefusedHits refused_hits = RefusedHits::ignored;
  };

  /// Each limit allows 10 in an hour.
  Decision check(const std::vector<Use>& uses) {
    const auto make_plan = [&](Plan& plan) {
      for (const auto& [limit, role, cost, refused_hits] : uses) {
        const Charge charge{limit, {}, {quota(algorithm, "10/hour"), cost}};
        plan.charges.emplace_back(charge, limit, role).refused_hits = refused_hits;
      }
      return MaybeFailed();
    };
    Decision decision;
    decide_and_wait<EnvoyCall>(
        *store_, Operation::check, make_plan,
        [&](Decision&& made, const Plan& /*plan*/) { decision = std::move(made); });
    return decision;
  }

  void use(std::string_view limit, Amount cost) {
    ASSERT_TRUE(check({{limit, Role::enforced, cost}}).allowed());
  }
  Amount left(std::string_view limit) {
    return check({{limit, Role::enforced, 0}}).limits.at(0).remaining;
  }
  Decision look(std::string_view limit) {
    return check({{limit, Role::look, 0, RefusedHits::first_when_full}});
  }
  static std::vector<Amount> remaining(const Decision& decision) {
    std::vector<Amount> all(decision.limits.size());
    std::ranges::transform(decision.limits, all.begin(), &LimitDecision::remaining);
    return all;
  }

  Algorithm algorithm = Algorithm::sliding_log;
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);

 private:
  StoreFactory stores_{options_for(GetParam(), clock)};
  std::shared_ptr<Store> store_ = stores_.store_for_any_thread();
};

INSTANTIATE_TEST_SUITE_P(Limiter, EnvoyRoles, testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(EnvoyRoles, OneAlternativeThatFitsIsEnoughAndOnlyThoseThatFitAreCharged) {
  use("a", 9);
  const Decision decision =
      check({{"a", Role::any_of, 2}, {"b", Role::any_of, 2}, {"c", Role::any_of, 3}});
  EXPECT_TRUE(decision.allowed());
  EXPECT_THAT(remaining(decision), ElementsAre(1, 8, 7));
  EXPECT_TRUE(decision.limits[0].shadow);
}

TEST_P(EnvoyRoles, WhenNoAlternativeFitsTheShortestWaitCountsAndNothingIsCharged) {
  use("a", 10);
  clock->advance(10min);
  use("b", 10);
  const Decision decision =
      check({{"b", Role::any_of, 1}, {"a", Role::any_of, 1}, {"c", Role::enforced, 1}});
  EXPECT_EQ(decision.retry_after(), 50min);
  EXPECT_EQ(left("c"), 10);
}

TEST_P(EnvoyRoles, AnAlternativeIsUndoneWhenAnEnforcedLimitDenies) {
  use("c", 10);
  const Decision decision = check({{"a", Role::any_of, 4}, {"c", Role::enforced, 1}});
  EXPECT_EQ(decision.retry_after(), 1h);
  EXPECT_THAT(remaining(decision), ElementsAre(10, 0));
  EXPECT_EQ(left("a"), 10);
}

TEST_P(EnvoyRoles, WhatWasSpentIsChargedOnceWhateverTheVerdict) {
  EXPECT_TRUE(check({{"a", Role::spent, 3}}).allowed());
  use("c", 10);
  EXPECT_FALSE(check({{"a", Role::spent, 3}, {"c", Role::enforced, 1}}).allowed());
  EXPECT_EQ(left("a"), 4);
}

TEST_P(EnvoyRoles, WhatWasSpentAndDoesNotFitDeniesAndIsRecordedAsDebt) {
  use("a", 6);
  clock->advance(10min);
  const Decision decision = check({{"a", Role::spent, 7}, {"c", Role::enforced, 1}});
  EXPECT_EQ(decision.retry_after(), 1h);
  EXPECT_EQ(left("c"), 10);
  clock->advance(50min);
  EXPECT_EQ(left("a"), 3);
}

TEST_P(EnvoyRoles, RefusedHitsDenyALookUntilTheAdvertisedInstantAndNeverARequest) {
  use("a", 7);
  clock->advance(10min);
  EXPECT_FALSE(check({{"a", Role::enforced, 7, RefusedHits::all}}).allowed());
  EXPECT_EQ(look("a").retry_after(), 50min);
  EXPECT_EQ(left("a"), 3);
  clock->advance(50min - 1ms);
  EXPECT_FALSE(look("a").allowed());
  clock->advance(1ms);
  EXPECT_TRUE(look("a").allowed());
  EXPECT_THAT(remaining(look("a")), ElementsAre(3));
}

TEST_P(EnvoyRoles, ARefusedReportDeniesALookUnderEveryAlgorithm) {
  for (const Algorithm each :
       {Algorithm::fixed_window, Algorithm::sliding_window, Algorithm::sliding_log,
        Algorithm::token_bucket, Algorithm::leaky_bucket}) {
    algorithm = each;
    for (const auto& [hits, kept] :
         {std::pair(1, RefusedHits::first_when_full), std::pair(50, RefusedHits::all)}) {
      clock->advance(24h);
      use("a", 10);
      EXPECT_TRUE(look("a").allowed());
      EXPECT_FALSE(check({{"a", Role::enforced, hits, kept}}).allowed());
      const Decision denied = look("a");
      ASSERT_FALSE(denied.allowed());
      clock->advance(denied.retry_after().value_or(0ms));
      EXPECT_TRUE(look("a").allowed());
    }
  }
}

TEST_P(EnvoyRoles, ARefundIsMadeOnlyIfTheRequestGoesAhead) {
  use("a", 10);
  EXPECT_THAT(remaining(check({{"a", Role::refunded, 4}, {"c", Role::enforced, 10}})),
              ElementsAre(4, 0));
  const Decision denied = check({{"a", Role::refunded, 5}, {"c", Role::enforced, 1}});
  EXPECT_FALSE(denied.allowed());
  EXPECT_TRUE(denied.limits[0].allowed());
  EXPECT_EQ(left("a"), 4);
}

TEST_P(EnvoyRoles, RefundsAndShadowLimitsRunInTheOrderOfTheirDescriptors) {
  EXPECT_TRUE(check({{"a", Role::refunded, 1}, {"a", Role::shadow, 1}}).allowed());
  EXPECT_EQ(left("a"), 9);
}

}  // namespace
}  // namespace ratewell::test
