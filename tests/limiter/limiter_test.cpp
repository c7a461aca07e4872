#include "ratewell/limiter.hpp"

#include <future>
#include <string>

#include <gmock/gmock.h>

#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string error_of(const Decision& decision) {
  EXPECT_FALSE(decision.allowed());
  return decision.failure() != nullptr ? decision.failure()->message : "no failure";
}

class LimiterTest : public testing::TestWithParam<StoreKind> {
 protected:
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
  Limiter limiter{Rules::from_yaml(R"(limits:
    - {name: user, per: user, rate: 2/hour}
    - {name: login, per: ip, rate: 3/hour, match: {path: /login}, unless: {ip: 10.0.0.0/8}})"),
                  options_for(GetParam(), clock)};
  Request alice{.attributes = {{"user", "alice"}}};
};

INSTANTIATE_TEST_SUITE_P(Library, LimiterTest,
                         testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(LimiterTest, AllowedLaterNeverAndFailedAreDistinct) {
  alice.cost = 2;
  EXPECT_TRUE(std::holds_alternative<Allowed>(limiter.check(alice).verdict));
  clock->advance(20min);
  EXPECT_EQ(std::get<Later>(limiter.check(alice).verdict).retry_after, 40min);
  alice.cost = 3;
  EXPECT_TRUE(std::holds_alternative<Never>(limiter.check(alice).verdict));
  alice.cost = -1;
  EXPECT_EQ(std::get<Failed>(limiter.check(alice).verdict).cause, Cause::bad_request);
}

TEST_P(LimiterTest, ABadRequestNamesItsCauseAndChangesNothing) {
  const auto with = [&](Attribute extra) {
    return Request{.attributes = {{"user", "alice"}, std::move(extra)}};
  };
  const std::vector<std::pair<Request, std::string>> cases{
      {{.attributes = alice.attributes, .cost = -1}, "cost must be"},
      {{.attributes = alice.attributes, .cost = 10'000'000'000'000}, "cost must be"},
      {{.attributes = alice.attributes, .limit = "usr"}, "did you mean 'user'?"},
      {{.attributes = alice.attributes, .limit = "login"}, "needs the attribute 'ip'"},
      {{.attributes = alice.attributes, .rate = "5/m"}, "needs a 'key'"},
      {{.attributes = alice.attributes, .burst = 5}, "add 'rate'"},
      {{.key = "k", .limit = "user", .rate = "5/m"}, "cannot go with 'limit'"},
      {{.key = "k", .rate = "5/m", .burst = -1}, "burst must be"},
      {{.attributes = std::vector<Attribute>(65, {"a", "b"})}, "at most 64"},
      {with({"USER", "bob"}), "given twice"},
      {with({"ip", "localhost"}), "must be an IP address"},
      {with({"a b", "c"}), "no attribute name"},
      {with({"a", std::string(8193, 'x')}), "longer than 8192"},
  };
  for (const auto& [request, cause] : cases) {
    EXPECT_THAT(error_of(limiter.check(request)), HasSubstr(cause));
  }
  EXPECT_EQ(limiter.peek(alice).limits.at(0).remaining, 2);
}

TEST_P(LimiterTest, ANamedLimitAppliesAloneAndKeepsItsExemptions) {
  const auto applied = [&](std::vector<Attribute> attributes) {
    attributes.push_back({"user", "alice"});
    return limiter.check({.attributes = attributes, .limit = "login"}).limits.size();
  };
  EXPECT_EQ(applied({{"ip", "203.0.113.7"}}), 1);
  EXPECT_EQ(applied({{"ip", "203.0.113.7"}, {"path", "/home"}}), 0);
  EXPECT_EQ(applied({{"ip", "10.0.0.1"}}), 0);
}

TEST_P(LimiterTest, AResetNeedsANameWhenSeveralLimitsApply) {
  const Request both{.attributes = {{"user", "alice"}, {"ip", "203.0.113.7"}, {"path", "/login"}}};
  EXPECT_TRUE(limiter.check(both).allowed());
  EXPECT_THAT(error_of(limiter.reset(both)), HasSubstr("needs 'limit'"));
  EXPECT_TRUE(limiter.reset({.attributes = both.attributes, .limit = "login"}).allowed());
  const Decision after = limiter.peek(both);
  EXPECT_EQ(after.limits.at(0).remaining, 1);
  EXPECT_EQ(after.limits.at(1).remaining, 3);
}

TEST_P(LimiterTest, ACallersOwnLimitAppliesAloneAndApart) {
  const Request own{.attributes = alice.attributes, .key = "alice", .rate = "1/hour"};
  EXPECT_EQ(limiter.check(own).limits.size(), 1);
  EXPECT_FALSE(limiter.check(own).allowed());
  EXPECT_TRUE(limiter.check({.key = "bob", .rate = "1/hour"}).allowed());
  EXPECT_EQ(limiter.peek(alice).limits.at(0).remaining, 2);
}

TEST_P(LimiterTest, AChargeBeyondTheDebtCeilingIsAnError) {
  const Request huge{.key = "k", .cost = 1'000'000, .rate = "1/day", .burst = 1};
  EXPECT_THAT(error_of(limiter.charge(huge)), HasSubstr("20 years"));
}

TEST_P(LimiterTest, AcquireWaitsOnlyIfThatWillDo) {
  alice.cost = 2;
  EXPECT_TRUE(limiter.acquire(alice, 0ms).allowed());
  EXPECT_EQ(limiter.acquire(alice, 59min).retry_after(), 1h);
  EXPECT_EQ(clock->now(), new_year);
  EXPECT_TRUE(limiter.acquire(alice, 1h).allowed());
  EXPECT_EQ(clock->now(), new_year + 1h);
}

TEST_P(LimiterTest, AcquireSleepsALeakyBucketsDelay) {
  const Request paced{.key = "k", .rate = "10/hour", .algorithm = Algorithm::leaky_bucket};
  EXPECT_TRUE(limiter.check(paced).allowed());
  EXPECT_EQ(limiter.acquire(paced, 0ms).delay(), 0ms);
  EXPECT_EQ(clock->now(), new_year + 6min);
}

TEST_P(LimiterTest, AsynchronousCallsRunInOrder) {
  std::vector<std::int64_t> remaining;
  const auto note = [&](const Decision& done) { remaining.push_back(done.limits[0].remaining); };
  limiter.check_async(alice, note);
  limiter.peek_async(alice, note);
  limiter.charge_async(alice, note);
  limiter.refund_async(alice, note);
  limiter.reset_async(alice, note);
  limiter = Limiter();
  EXPECT_THAT(remaining, testing::ElementsAre(1, 1, 0, 1, 2));
}

TEST_P(LimiterTest, ABlockingCallInACallbackFailsInsteadOfHanging) {
  std::promise<Decision> inner;
  limiter.check_async(alice, [&](const Decision&) { inner.set_value(limiter.check(alice)); });
  EXPECT_THAT(error_of(inner.get_future().get()), HasSubstr("blocking call"));
  limiter = Limiter();
}

TEST(Limiter, ALongChainOfCallbacksKeepsTheStackFlat) {
  Limiter limiter(Rules::from_rate("100000/hour"));
  int admitted = 0;
  Limiter::Callback again = [&](const Decision& decision) {
    if (!decision.allowed()) return;
    ++admitted;
    limiter.check_async({}, again);
  };
  limiter.check_async({}, again);
  EXPECT_EQ(admitted, 100'000);
}

TEST(Limiter, AChainOfCallbacksBetweenTwoLimitersKeepsTheStackFlat) {
  std::array limiters{Limiter(Rules::from_rate("100000/hour")),
                      Limiter(Rules::from_rate("100000/hour"))};
  int admitted = 0;
  Limiter::Callback again = [&](const Decision& decision) {
    if (decision.allowed()) limiters.at(++admitted % 2).check_async({}, again);
  };
  limiters[0].check_async({}, again);
  EXPECT_EQ(admitted, 200'000);
}

TEST(Limiter, AThousandLimitsMayApplyToARequestAndNoMore) {
  std::string yaml = "limits:\n- {name: extra, per: user, rate: 5/hour}\n";
  for (int i = 0; i < 1000; ++i) yaml += "- {name: l" + std::to_string(i) + ", rate: 5/hour}\n";
  Limiter limiter(Rules::from_yaml(yaml));
  EXPECT_THAT(error_of(limiter.check({.attributes = {{"user", "alice"}}})),
              HasSubstr("over 1000 limits"));
  EXPECT_EQ(limiter.check({}).limits.at(999).remaining, 4);
}

TEST(Limiter, WithNoRulesARequestMustBringItsOwn) {
  EXPECT_THAT(error_of(Limiter().check({.key = "k"})), HasSubstr("no rules"));
}

TEST(Limiter, AKeySecretSetsStateApart) {
  Options options = options_for(StoreKind::redis);
  const auto admits = [&](const char* secret) {
    options.key_secret = secret;
    return Limiter(Rules::from_rate("1/hour"), options).check({.key = "k"}).allowed();
  };
  EXPECT_TRUE(admits("one"));
  EXPECT_TRUE(admits("two"));
  EXPECT_FALSE(admits("one"));
}

}  // namespace
}  // namespace ratewell::test
