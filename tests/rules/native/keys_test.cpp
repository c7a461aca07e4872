#include <string>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "ratewell/limiter.hpp"
#include "rules/native/rules_file.hpp"
#include "rules/request/canonical.hpp"
#include "support/scenario.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono;

class RuleKeys : public testing::TestWithParam<StoreKind> {
 protected:
  Limiter with(const std::string& limits) {
    return Limiter(Rules::from_yaml("limits: [" + limits + "]"), options_for(GetParam(), clock));
  }

  static std::vector<std::int64_t> remaining(const Decision& decision) {
    std::vector<std::int64_t> all;
    all.reserve(decision.limits.size());
    for (const LimitDecision& limit : decision.limits) all.push_back(limit.remaining);
    return all;
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
};

INSTANTIATE_TEST_SUITE_P(Rules, RuleKeys, testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(RuleKeys, ANameKeepsACallersLimitApart) {
  Limiter limiter = with("{name: signup, per: key, rate: 1/hour}");
  const auto check = [&](const std::string& name) {
    return limiter.check({.key = "ann", .rate = "1/hour", .name = name});
  };
  EXPECT_TRUE(limiter.check({.key = "ann"}).allowed());
  EXPECT_EQ(check("signup").limits.at(0).name, "signup");
  EXPECT_TRUE(check("search").allowed());
  EXPECT_TRUE(check("").allowed());
  EXPECT_FALSE(check("signup").allowed());
  EXPECT_THAT(check("a\"b").failure()->message, testing::HasSubstr("lower-case letters"));
  EXPECT_THAT(limiter.check({.key = "ann", .name = "signup"}).failure()->message,
              testing::HasSubstr("add 'rate'"));
}

TEST_P(RuleKeys, AKeyThatIsTheClientsAddressIsGroupedAsIpIs) {
  Limiter limiter = with("{name: a, per: key, rate: 1/hour}");
  for (const std::string rate : {"", "1/hour"}) {
    const auto passes = [&](const std::string& key, const std::string& ip) {
      return limiter.check({.attributes = {{"ip", ip}}, .key = key, .rate = rate}).allowed();
    };
    EXPECT_TRUE(passes("2001:db8::1", "2001:db8::1"));
    EXPECT_FALSE(passes("2001:DB8::2", "2001:db8::2"));
    EXPECT_TRUE(passes("2001:db8::3", "192.0.2.1"));
    EXPECT_TRUE(passes("192.0.2.1", ""));
    EXPECT_FALSE(passes("::ffff:192.0.2.1", "::ffff:192.0.2.1"));
  }
}

TEST_P(RuleKeys, EachLimitHasItsOwnCostInOneAtomicCall) {
  Limiter limiter = with(
      "{name: a, rate: 10/h}, {name: b, rate: 10/h, cost: 3}, {name: c, rate: 100/h, cost: "
      "Tokens}");
  const auto spend = [&](const char* tokens) {
    return limiter.check({.attributes = {{"tokens", tokens}}, .cost = 2});
  };
  EXPECT_THAT(remaining(spend("60")), testing::ElementsAre(8, 7, 40));
  for (const char* bad : {"", "-1", "1.5", "lots"}) EXPECT_NE(spend(bad).failure(), nullptr) << bad;
  EXPECT_THAT(remaining(spend("60")), testing::ElementsAre(8, 7, 40));
  EXPECT_TRUE(limiter.reset({.limit = "c"}).allowed());
}

TEST_P(RuleKeys, TheFirstOverrideWinsAndAChangeOfPlanKeepsWhatWasUsed) {
  Limiter limiter = with(R"({name: a, per: user, rate: 10/h, burst: 12, overrides: [
      {match: {user: 'vip*'}, burst: 500}, {match: {plan: pro}, rate: 100/h}]})");
  const auto left = [&](const char* user, const char* plan) {
    return limiter.check({.attributes = {{"user", user}, {"plan", plan}}, .cost = 5})
        .limits.at(0)
        .remaining;
  };
  EXPECT_EQ(left("ann", "free"), 7);
  EXPECT_EQ(left("ann", "pro"), 90);
  EXPECT_EQ(left("vip1", "pro"), 495);
}

TEST_P(RuleKeys, DotSegmentsEarnNoLargerOverrideAndEscapeNoSmallerOne) {
  Limiter limiter = with(R"({name: a, rate: 10/h, overrides: [
      {match: {path: /static/*}, rate: 100/h}, {match: {path: /admin/*}, rate: 1/h}]})");
  const auto limit = [&](const char* path) {
    return limiter.peek({{{"path", path}}}).limits.at(0).limit;
  };
  EXPECT_EQ(limit("/static/a"), 100);
  EXPECT_EQ(limit("/static/../login"), 10);
  EXPECT_EQ(limit("/admin/../login"), 1);
}

TEST_P(RuleKeys, IgnoreCaseJoinsSpellingsInAnyScript) {
  Limiter limiter = with("{name: a, per: user, rate: 1/h, ignore_case: true}");
  const auto passes = [&](const char* user) { return limiter.check({{{"user", user}}}).allowed(); };
  EXPECT_TRUE(passes("Alice") && passes("Émile") && passes("ΟΔΟΣ") && passes("Emile"));
  EXPECT_FALSE(passes("alice ") || passes("émile") || passes("οδος"));
}

TEST_P(RuleKeys, AShadowLimitCountsAndReportsButDeniesNothing) {
  Limiter limiter = with(R"({name: trial, rate: 2/h, algorithm: leaky_bucket, shadow: true},
      {name: real, rate: 3/h}, {name: roomy, rate: 9/h, shadow: true},
      {name: strict, rate: 1/h, per: user, on_missing: deny, shadow: true},
      {name: costed, rate: 1/h, cost: tokens, shadow: true})");
  EXPECT_TRUE(limiter.check({}).allowed());
  EXPECT_EQ(limiter.check({}).delay(), 0ms);
  const Decision third = limiter.check({});
  EXPECT_TRUE(third.allowed());
  EXPECT_TRUE(third.limits.at(0).shadow);
  EXPECT_EQ(third.limits.at(0).retry_after(), 30min);
  EXPECT_THAT(third.skipped, testing::ElementsAre(SkippedLimit{"costed", "tokens"}));
  const Decision fourth = limiter.check({});
  EXPECT_EQ(fourth.retry_after(), 1h);
  EXPECT_THAT(remaining(fourth), testing::ElementsAre(0, 0, 6, 0));
}

TEST_P(RuleKeys, ACalendarWindowEndsAtItsZonesMidnight) {
  struct Case {
    const char* period;
    const char* zone;
    Time at;
    minutes left;
  };
  for (const auto& [period, zone, at, left] : {
           Case{"day", "America/New_York", sys_days(2027y / March / 14) + 5h, 23h},
           {"day", "America/New_York", sys_days(2027y / November / 7) + 4h, 25h},
           {"day", "America/Santiago", sys_days(2024y / September / 7) + 4h, 24h},
           {"day", "America/Santiago", sys_days(2024y / September / 8) + 4h, 23h},
           {"day", "America/Goose_Bay", sys_days(2006y / October / 29) + 3h + 30min, 24h + 30min},
           {"day", "Asia/Kolkata", sys_days(2027y / January / 1), 18h + 30min},
           {"week", "Europe/Paris", sys_days(2027y / March / 21) + 23h, days(7) - 1h},
           {"month", "Asia/Tokyo", sys_days(2028y / January / 31) + 15h, days(29)},
           {"month", "Asia/Tokyo", sys_days(2027y / January / 31) + 15h, days(28)},
       }) {
    clock->set(at);
    Limiter limiter = with(
        fmt::format("{{name: a, rate: 1/{}, algorithm: fixed_window, align: clock, timezone: {}}}",
                    period, zone));
    EXPECT_EQ(limiter.check({}).limits.at(0).reset_after, left) << zone;
    clock->set(at + left - 1us);
    EXPECT_FALSE(limiter.check({}).allowed()) << zone;
    clock->advance(1us);
    EXPECT_TRUE(limiter.check({}).allowed()) << zone;
  }
}

TEST_P(RuleKeys, ADelayOfExactlyTheMaximumPasses) {
  Limiter limiter = with("{name: a, rate: 1/m, burst: 9, algorithm: leaky_bucket}");
  EXPECT_TRUE(limiter.check({.max_delay = 0s}).allowed());
  clock->advance(50s - 1us);
  EXPECT_EQ(limiter.check({.max_delay = 10s}).retry_after(), 1ms);
  clock->advance(1us);
  EXPECT_EQ(limiter.check({.max_delay = 10s}).delay(), 10s);
}

RC_GTEST_PROP(CanonicalPath, IsSkippedOnlyWhereItWouldChangeNothing, ()) {
  for (int i = 0; i < 50; ++i) {
    const auto path = "/" + *rc::gen::resize(6, rc::gen::container<std::string>(rc::gen::elementOf(
                                                    std::string("ab//..%2A;?#\\ "))));
    if (is_canonical_path(path)) {
      RC_ASSERT(canonical_path(path) == path);
      RC_ASSERT(other_readings(path).empty());
    }
  }
}

RC_GTEST_PROP(MatchIndex, LeavesOutNoLimitThatMatches, ()) {
  const std::array<std::string, 3> names{"path", "ip", "method"};
  const std::array<std::array<std::string, 4>, 3> patterns{
      {{"/a", "/b/../a/", "[/b, /c]", "/a/*"},
       {"10.0.0.1", "'::ffff:10.0.0.2'", "[10.0.0.2, 10.0.0.0/31]", "10.*"},
       {"get", "PUT", "[GET, put]", "'*'"}}};
  const std::array<std::array<std::string, 4>, 3> values{{{"/a", "/a/../b", "/C/.", ""},
                                                          {"10.0.0.1", "10.0.0.2:80", "::1", ""},
                                                          {"GET", "put", "HEAD", ""}}};
  std::string yaml = "limits:\n";
  for (auto left = pick(1, 12); left > 0; --left) {
    yaml += fmt::format("- {{name: l{}, rate: 1/s, match: {{", left);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (pick(0, 1) == 1)
        yaml += fmt::format("{}: {}, ", names.at(i), patterns.at(i).at(pick(0, 3)));
    }
    yaml += "}}\n";
  }
  const RuleSet rules = parse_rules(yaml, "");
  Request request;
  for (std::size_t i = 0; i < names.size(); ++i)
    request.attributes.push_back({names.at(i), values.at(i).at(pick(0, 3))});
  Attributes attributes;
  EXPECT_FALSE(attributes.read(request));
  const auto candidates = rules.index().candidates(attributes);
  for (std::size_t i = 0; i < rules.limits().size(); ++i) {
    if (all_hold(rules.limits()[i].match, attributes, PathFit::any_reading))
      RC_ASSERT(std::ranges::count(candidates, i) == 1);
  }
}

}  // namespace
}  // namespace ratewell::test
