#include <string>

#include <gmock/gmock.h>

#include "ratewell/limiter.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class OwnNumbers : public testing::TestWithParam<StoreKind> {
 protected:
  Limiter limiter_with(const std::string& keys) {
    return Limiter(Rules::from_yaml("limits: [{name: a, count_from: quota, " + keys + "}]"),
                   options_for(GetParam(), clock));
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
};

INSTANTIATE_TEST_SUITE_P(Library, OwnNumbers, testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(OwnNumbers, ACountOutranksTheFileAndKeepsWhatWasUsed) {
  for (const Algorithm algorithm : all_algorithms) {
    Limiter limiter =
        limiter_with("rate: 2/day, overrides: [{match: {plan: pro}, rate: 3/day}], algorithm: " +
                     std::string(kind_of(algorithm).name));
    EXPECT_TRUE(
        limiter.check({.attributes = {{"plan", "pro"}, {"quota", "10"}}, .cost = 7}).allowed());
    const LimitDecision lowered = limiter.check({.attributes = {{"plan", "pro"}}}).limits.at(0);
    EXPECT_EQ(std::tuple(lowered.allowed(), lowered.limit, lowered.used), std::tuple(false, 3, 7));
    EXPECT_EQ(limiter.check({.attributes = {{"quota", "9"}}}).limits.at(0).remaining, 1);
    EXPECT_EQ(limiter.check({.attributes = {{"quota", "0"}}}).retry_after(), std::nullopt);
  }
}

TEST_P(OwnNumbers, ABurstInTheFileStays) {
  Limiter limiter = limiter_with("rate: 5/s, burst: 5");
  EXPECT_TRUE(limiter.check({.attributes = {{"quota", "100"}}, .cost = 5}).allowed());
  EXPECT_EQ(limiter.check({.attributes = {{"quota", "100"}}}).retry_after(), 10ms);
}

TEST_P(OwnNumbers, ANewAnchorTakesEffectWhenTheMonthEnds) {
  Limiter limiter = limiter_with("rate: 1/month, anchor_from: day");
  const Request moved{.attributes = {{"day", "2026-03-05t12:00:00.75z"}}};
  EXPECT_TRUE(limiter.check({.attributes = {{"day", "2020-06-11"}}}).allowed());
  EXPECT_EQ(limiter.check(moved).retry_after(), 10 * 24h);
  clock->advance(10 * 24h);
  EXPECT_EQ(limiter.check(moved).limits.at(0).reset_after, (25 * 24h) + 12h);
}

TEST_P(OwnNumbers, AMalformedOneIsAnErrorOrSkipsAShadowLimit) {
  Limiter limiter = limiter_with("rate: 1/month, anchor_from: day");
  Limiter shadow = limiter_with("rate: 1/month, anchor_from: day, shadow: true");
  const std::vector<Attribute> malformed{{"quota", "-1"},
                                         {"quota", "1.5"},
                                         {"quota", "1000000000001"},
                                         {"day", "31"},
                                         {"day", "2027-02-30"},
                                         {"day", "01/02/2027"},
                                         {"day", "2027-01-31T09:30:00"},
                                         {"day", "2027-01-31T09:30:00 01:00"},
                                         {"day", "infinite-future"}};
  for (const Attribute& attribute : malformed) {
    const Decision refused = limiter.check({.attributes = {attribute}});
    ASSERT_NE(refused.failure(), nullptr) << attribute.value;
    EXPECT_THAT(refused.failure()->message, testing::HasSubstr(attribute.name + " must be"));
    EXPECT_EQ(shadow.check({.attributes = {attribute}}).skipped.at(0).missing, attribute.name);
  }
  EXPECT_EQ(limiter.peek({}).limits.at(0).used, 0);
}

}  // namespace
}  // namespace ratewell::test
