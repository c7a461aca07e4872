#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ratewell/limiter.hpp"
#include "support/seeds.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using enum OverrideAction;
using testing::HasSubstr;

constexpr std::string_view overridden_rules = R"(limits:
  - {name: address, per: ip, rate: 2/minute}
  - {name: login, per: user, rate: 2/minute, ignore_case: true, lockout: 1h}
  - {name: monthly, per: customer, rate: 2/month, count_from: quota}
  - {name: smooth, per: app, rate: 2/s, burst: 4}
  - {name: trial, per: tester, rate: 0/s, shadow: true}
  - {name: exports, per: tenant, concurrent: 1})";

class Overrides : public testing::TestWithParam<StoreKind> {
 protected:
  Override set(const OverrideRequest& request) {
    return std::get<Override>(limiter.set_override(request));
  }
  std::string refusal_of(const OverrideRequest& request) {
    return std::get<Failed>(limiter.set_override(request)).message;
  }
  Decision check(const std::string& name, const std::string& value) {
    return limiter.check({.attributes = {{name, value}}});
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
  Limiter limiter{Rules::from_yaml(overridden_rules), options_for(GetParam(), clock)};
};

INSTANTIATE_TEST_SUITE_P(Library, Overrides, testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(Overrides, ABlockDeniesUntilItEndsAndChargesNothing) {
  set({.attributes = {{"user", "alice"}}, .duration = 10s});
  clock->advance(4s);
  for (int i = 0; i < 5; ++i) {
    const Decision denial = check("user", "alice");
    EXPECT_EQ(std::tuple(denial.is_blocked, denial.retry_after(), denial.limits.at(0).reason),
              std::tuple(true, 6s, Reason::blocked));
  }
  EXPECT_TRUE(check("user", "bob").allowed());
  clock->advance(6s);
  EXPECT_EQ(check("user", "alice").limits.at(0).remaining, 1);
  EXPECT_THAT(limiter.overrides(), testing::IsEmpty());
}

TEST_P(Overrides, TheWaitIsTheLongerOfTheBlocksAndTheLimits) {
  EXPECT_TRUE(limiter.check({.attributes = {{"ip", "192.0.2.1"}}, .cost = 2}).allowed());
  set({.limit = "address", .duration = 3s});
  EXPECT_EQ(check("ip", "192.0.2.1").retry_after(), 60s);
  EXPECT_EQ(check("ip", "192.0.2.2").retry_after(), 3s);
}

TEST_P(Overrides, ABlockUnderAShadowLimitIsARealDenial) {
  set({.attributes = {{"tester", "t"}}, .limit = "trial", .duration = 3s});
  const Decision denial = check("tester", "t");
  EXPECT_EQ(std::tuple(denial.retry_after(), denial.limits.at(0).shadow), std::tuple(3s, false));
}

TEST_P(Overrides, ABlockNeedsNoLimitAndKeepsTheLaterEnd) {
  const Override first = set({.attributes = {{"bot", "x"}}, .duration = 1h});
  const Override second = set({.attributes = {{"BOT", "x"}}, .duration = 3s, .note = "again"});
  EXPECT_EQ(std::tuple(second.id, second.ends), std::tuple(first.id, first.ends));
  EXPECT_THAT(limiter.overrides(), testing::ElementsAre(second));
  EXPECT_EQ(check("bot", "x").retry_after(), 1h);
  set({.attributes = {{"bot", "x"}}});
  EXPECT_EQ(check("bot", "x").retry_after(), std::nullopt);

  EXPECT_EQ(std::get<Override>(limiter.lift(first.id)).id, first.id);
  EXPECT_TRUE(check("bot", "x").allowed());
  EXPECT_EQ(std::get<Failed>(limiter.lift(first.id)).cause, Cause::not_found);
}

TEST_P(Overrides, ValuesMatchAsSubjectsDo) {
  set({.attributes = {{"user", "Émile"}}});
  set({.attributes = {{"customer", "Acme"}}});
  set({.attributes = {{"ip", "2001:db8::1"}}});
  set({.attributes = {{"path", "/Admin/"}}});
  EXPECT_TRUE(check("user", "éMILE ").is_blocked);
  EXPECT_FALSE(check("customer", "acme").is_blocked);
  EXPECT_TRUE(check("ip", "2001:db8::ffff").is_blocked);
  EXPECT_FALSE(check("ip", "2001:db8:0:1::1").is_blocked);
  EXPECT_TRUE(check("path", "/x/../admin?y").is_blocked);
}

TEST_P(Overrides, AnExemptionCoversTheLimitsThatCountByItsAttribute) {
  const Override made = set({.action = exempt, .attributes = {{"customer", "acme"}}});
  const Request both{.attributes = {{"customer", "acme"}, {"ip", "192.0.2.1"}}};
  const Decision decision = limiter.check(both);
  EXPECT_EQ(decision.limits.at(0).name, "address");
  EXPECT_THAT(decision.skipped, testing::Contains(SkippedLimit{"monthly", "", "", true}));

  set({.attributes = {{"ip", "192.0.2.0/24"}}});
  EXPECT_TRUE(limiter.check(both).is_blocked);
  (void)limiter.lift(made.id);
  EXPECT_EQ(check("customer", "acme").limits.at(0).used, 1);
}

TEST_P(Overrides, TheyReachACallersOwnLimit) {
  const Request own{.attributes = {{"ip", "192.0.2.1"}}, .key = "192.0.2.1", .rate = "0/s"};
  set({.action = exempt, .attributes = {{"ip", "192.0.2.0/24"}}});
  EXPECT_TRUE(limiter.check(own).allowed());
  EXPECT_FALSE(
      limiter.check({.attributes = own.attributes, .key = "alice", .rate = "0/s"}).allowed());
  set({.attributes = {{"key", "192.0.2.1"}}});
  EXPECT_TRUE(limiter.check(own).is_blocked);
}

TEST_P(Overrides, ARateOutranksTheRequestsCountAndKeepsWhatWasUsed) {
  const Request request{.attributes = {{"customer", "acme"}, {"quota", "1"}}};
  EXPECT_TRUE(limiter.check(request).allowed());
  EXPECT_FALSE(limiter.check(request).allowed());
  set({.action = rate,
       .attributes = {{"customer", "acme"}},
       .limit = "monthly",
       .rate = "5000/month"});
  EXPECT_EQ(limiter.check(request).limits.at(0).remaining, 4998);

  set({.action = rate, .limit = "smooth", .rate = "10"});
  EXPECT_EQ(check("app", "a").limits.at(0).limit, 4);
  set({.action = rate, .limit = "smooth", .rate = "10/s", .burst = 20});
  EXPECT_EQ(check("app", "a").limits.at(0).limit, 20);
}

TEST_P(Overrides, WorkUnderWayCanStillBeRenewedAndSettled) {
  const Request held{.attributes = {{"tenant", "t"}}, .reservation = "first"};
  const Request unheld{.attributes = held.attributes, .reservation = "second"};
  EXPECT_TRUE(limiter.reserve(held).allowed());
  const Override exemption = set({.action = exempt, .attributes = held.attributes});
  EXPECT_TRUE(limiter.reserve(unheld).allowed());
  EXPECT_EQ(limiter.renew(unheld).applied, true);

  (void)limiter.lift(exemption.id);
  const Override made = set({.attributes = held.attributes});
  EXPECT_TRUE(limiter.reserve(unheld).is_blocked);
  EXPECT_EQ(limiter.settle(held).applied, true);
  (void)limiter.lift(made.id);
  EXPECT_TRUE(limiter.reserve(unheld).allowed());
}

TEST_P(Overrides, AMistakeIsRefusedWithItsCause) {
  const std::vector<Attribute> alice{{"user", "alice"}};
  EXPECT_THAT(refusal_of({}), HasSubstr("needs attributes"));
  EXPECT_THAT(refusal_of({.attributes = {{"user", ""}}, .limit = "login"}), HasSubstr("no value"));
  EXPECT_THAT(refusal_of({.attributes = {{"ip", "192.0.2.0/33"}}}), HasSubstr("not an IP address"));
  EXPECT_THAT(refusal_of({.limit = "logn"}), HasSubstr("did you mean 'login'"));
  EXPECT_THAT(refusal_of({.attributes = alice, .rate = "5/s"}), HasSubstr("not block"));
  EXPECT_THAT(refusal_of({.attributes = alice, .duration = 0s}), HasSubstr("from 1 ms"));
  EXPECT_THAT(refusal_of({.attributes = alice, .note = std::string(201, 'x')}),
              HasSubstr("200 bytes"));
  EXPECT_THAT(refusal_of({.action = exempt, .attributes = {{"usr", "a"}}}),
              HasSubstr("exempt nobody"));
  EXPECT_THAT(refusal_of({.action = rate, .attributes = alice, .rate = "5/s"}),
              HasSubstr("needs the 'limit'"));
  EXPECT_THAT(refusal_of({.action = rate, .limit = "monthly", .rate = "5/30d"}),
              HasSubstr("each month"));
  EXPECT_THAT(refusal_of({.action = rate, .limit = "exports", .rate = "5/s"}),
              HasSubstr("count alone"));
  EXPECT_THAT(refusal_of({.action = rate, .limit = "login", .rate = "5", .burst = 9}),
              HasSubstr("burst is for"));
  EXPECT_THAT(limiter.overrides(), testing::IsEmpty());
}

/// An override of the limit per address, as a list that is searched whole would hold it.
struct Modelled {
  OverrideAction action;
  std::uint32_t address;
  int prefix;
  /// Empty for any.
  std::string team;
  std::int64_t count;
  Time ends;
  std::string id{};

  [[nodiscard]] bool holds(std::uint32_t ip, const std::string& of_team, Time now) const {
    return ends > now && (std::uint64_t{ip ^ address} >> (32U - prefix)) == 0 &&
           (team.empty() || team == of_team);
  }
};

std::string dotted(std::uint32_t ip) {
  return fmt::format("{}.{}.{}.{}", ip >> 24U, (ip >> 16U) % 256, (ip >> 8U) % 256, ip % 256);
}

/// The block's wait, or else the count that applies, which is 0 if the request is exempt.
std::pair<Micros, std::int64_t> expected_of(const std::vector<Modelled>& oldest_first,
                                            std::uint32_t ip, const std::string& team, Time now) {
  Micros wait{};
  std::tuple best(false, 0, -1);
  std::int64_t count = 2;
  for (const Modelled& each : oldest_first) {
    if (!each.holds(ip, team, now)) continue;
    if (each.action == block) {
      wait = std::max(wait, each.ends - now);
    } else if (const std::tuple rank(each.action == exempt, each.team.empty() ? 1 : 2, each.prefix);
               rank >= best) {
      best = rank;
      count = each.action == rate ? each.count : 0;
    }
  }
  return {wait, wait > 0s ? 0 : count};
}

TEST_P(Overrides, AgreeWithAListThatIsSearchedWhole) {
  for_each_seed(5, [&](unsigned seed) {
    std::minstd_rand random(seed + 1);
    const auto any_address = [&] {
      return static_cast<std::uint32_t>((random() * 2654435761U) & 0x8181'0103U);
    };
    const auto any_team = [&] { return std::string(random() % 3, 't'); };
    std::vector<Modelled> model;
    for (int step = 0; step < 200; ++step) {
      const std::chrono::seconds length(1 + (random() % 100));
      Modelled made{std::array{block, exempt, rate, rate}.at(random() % 4),
                    any_address(),
                    std::array{0, 7, 8, 15, 16, 24, 31, 32}.at(random() % 8),
                    any_team(),
                    3 + step,
                    clock->now() + length};
      OverrideRequest request{
          made.action,  {{"ip", fmt::format("{}/{}", dotted(made.address), made.prefix)}},
          "address",    made.action == rate ? std::to_string(made.count) : "",
          std::nullopt, length};
      if (!made.team.empty()) request.attributes.push_back({"team", made.team});
      made.id = set(request).id;
      if (made.action != block)
        std::erase_if(model, [&](const Modelled& each) { return each.id == made.id; });
      model.push_back(made);
      if (const std::string id = model.at(random() % model.size()).id; random() % 3 == 0) {
        (void)limiter.lift(id);
        std::erase_if(model, [&](const Modelled& each) { return each.id == id; });
      }
      clock->advance(std::chrono::seconds(random() % 4));

      const std::uint32_t ip = any_address();
      const std::string team = any_team();
      const Decision decision = limiter.peek({.attributes = {{"ip", dotted(ip)}, {"team", team}}});
      const std::int64_t count =
          decision.is_blocked || decision.limits.empty() ? 0 : decision.limits[0].limit;
      ASSERT_EQ(std::pair(Micros(decision.retry_after().value_or(-1ms)), count),
                expected_of(model, ip, team, clock->now()))
          << "step " << step;
    }
    clock->advance(1h);
  });
}

}  // namespace

}  // namespace ratewell::test
