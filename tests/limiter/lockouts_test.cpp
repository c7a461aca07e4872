#include <algorithm>
#include <string>

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ratewell/limiter.hpp"
#include "support/scenario.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class LockoutTest : public testing::TestWithParam<StoreKind> {
 protected:
  Limiter limiter_with(const std::string& keys, const std::string& more_limits = "") {
    return Limiter(Rules::from_yaml("limits: [{name: a, " + keys + "}" + more_limits + "]"),
                   options_for(GetParam(), clock));
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
};

INSTANTIATE_TEST_SUITE_P(Library, LockoutTest,
                         testing::Values(StoreKind::memory, StoreKind::redis));

TEST_P(LockoutTest, ItDoublesUpToAnHourAndIsForgottenAfterADay) {
  Limiter limiter = limiter_with("rate: 1/minute, lockout: 15m");
  const auto offend = [&] {
    EXPECT_TRUE(limiter.check({}).allowed());
    const Millis wait = limiter.check({}).retry_after().value_or(0ms);
    clock->advance(wait);
    return wait;
  };
  for (const auto expected : {15min, 30min, 60min, 60min}) EXPECT_EQ(offend(), expected);
  clock->advance(24h - 1us);
  EXPECT_EQ(offend(), 60min);
  clock->advance(24h);
  EXPECT_EQ(offend(), 15min);
}

TEST_P(LockoutTest, ALockedOutRequestChargesNoOtherLimit) {
  Limiter limiter = limiter_with("rate: 1/s, lockout: 2h", ", {name: b, rate: 9/day}");
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(limiter.check({}).allowed(), i == 0);
    clock->advance(i * 1min);
  }
  const Decision decision = limiter.check({});
  EXPECT_EQ(decision.limits.at(0).reason, Reason::lockout);
  EXPECT_EQ(decision.limits.at(1).used, 1);
}

TEST_P(LockoutTest, AnotherLimitsDenialOrADelayStartsNone) {
  Limiter limiter =
      limiter_with("rate: 9/s, algorithm: leaky_bucket, lockout: 2h", ", {name: b, rate: 2/day}");
  EXPECT_TRUE(limiter.check({}).allowed());
  EXPECT_EQ(limiter.check({.max_delay = 0ms}).limits.at(0).reason, Reason::none);
  EXPECT_TRUE(limiter.check({}).allowed());
  EXPECT_TRUE(limiter.check({}).limits.at(0).allowed());
}

TEST_P(LockoutTest, ACallerThatWaitsItsTurnStartsNone) {
  Limiter limiter = limiter_with("rate: 1/s, lockout: 2h");
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(limiter.acquire({}, 1s).allowed());
  EXPECT_EQ(limiter.acquire({}, 999ms).retry_after(), 2h);
}

TEST_P(LockoutTest, ARefundShowsItAndDoesNotEndIt) {
  Limiter limiter = limiter_with("rate: 1/s, lockout: 2h");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(limiter.check({}).allowed(), i == 0);
  const LimitDecision refunded = limiter.refund({}).limits.at(0);
  EXPECT_EQ(std::tuple(refunded.used, refunded.remaining, refunded.reset_after),
            std::tuple(0, 0, 2h));
  EXPECT_EQ(limiter.check({}).retry_after(), 2h);
}

TEST_P(LockoutTest, AShadowLimitReportsItAndDeniesNothing) {
  Limiter limiter = limiter_with("rate: 1/s, lockout: 2h, shadow: true");
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(limiter.check({}).allowed());
  clock->advance(1h);
  const Decision decision = limiter.check({});
  EXPECT_TRUE(decision.allowed());
  EXPECT_EQ(decision.limits.at(0).retry_after(), 1h);
}

/// The manual's words, over a twin of the limit that has no lockout.
class LockoutModel {
 public:
  struct Policy {
    Millis first;
    std::int64_t factor;
    Millis longest;
    Millis forget_after;
  };

  explicit LockoutModel(Policy policy) : policy_(policy) {}

  /// The wait and the reason.
  std::pair<std::optional<Millis>, Reason> decide(Limiter& twin, const Request& request,
                                                  bool is_check, Time now) {
    if (now >= ends_at_ + policy_.forget_after) last_length_ = {};
    auto wait = twin.peek(request).retry_after();
    if (is_check && now >= ends_at_ && wait == 0ms) {
      RC_ASSERT(twin.check(request).allowed());
      was_admitted_ = true;
    } else if (is_check && now >= ends_at_ && wait && (was_admitted_ || last_length_ == 0ms)) {
      last_length_ = std::clamp(last_length_ * policy_.factor, policy_.first, policy_.longest);
      ends_at_ = now + last_length_;
      was_admitted_ = false;
    }
    if (now >= ends_at_) return {wait, Reason::none};
    if (wait) wait = std::max(*wait, std::chrono::ceil<Millis>(ends_at_ - now));
    return {wait, Reason::lockout};
  }

  void note_charge(Time now) { was_admitted_ = was_admitted_ || now >= ends_at_; }
  void reset() { *this = LockoutModel(policy_); }

 private:
  Policy policy_;
  Time ends_at_{};
  Millis last_length_{};
  bool was_admitted_ = false;
};

TEST_P(LockoutTest, ItFollowsTheModel) {
  EXPECT_TRUE(rc::check([this] {
    const Millis first(100 * pick(1, 15));
    const LockoutModel::Policy policy{first, pick(1, 3), first * pick(1, 6),
                                      Millis(100 * pick(1, 40))};
    const std::string rate =
        fmt::format("rate: 3/s, algorithm: {}", kind_of(all_algorithms.at(pick(0, 4))).name);
    Limiter limiter = limiter_with(fmt::format(
        "{}, lockout: {{for: {}ms, factor: {}, max: {}ms, forget_after: {}ms}}", rate,
        first.count(), policy.factor, policy.longest.count(), policy.forget_after.count()));
    Limiter twin(Rules::from_yaml("limits: [{name: a, " + rate + "}]"),
                 {.max_memory = std::size_t{1} << 17U, .clock = clock});
    LockoutModel model(policy);
    for (int step = 0; step < 60; ++step) {
      clock->advance(100ms * pick(0, 1) * pick_magnitude(1, 20));
      const Request request{.cost = pick(0, 4)};
      const auto call = pick(0, 19);
      if (call == 0) {
        RC_ASSERT(limiter.reset(request).allowed() && twin.reset(request).allowed());
        model.reset();
      } else if (call == 1) {
        RC_ASSERT(limiter.refund(request).allowed() && twin.refund(request).allowed());
      } else if (call == 2) {
        RC_ASSERT(limiter.charge(request).allowed() && twin.charge(request).allowed());
        model.note_charge(clock->now());
      } else {
        const Decision decision = call > 5 ? limiter.check(request) : limiter.peek(request);
        const auto [wait, reason] = model.decide(twin, request, call > 5, clock->now());
        RC_ASSERT(decision.retry_after() == wait);
        RC_ASSERT(decision.limits.at(0).reason == reason);
      }
    }
    for (const std::string& key : shared_redis().keys())
      RC_ASSERT(shared_redis().call({"PTTL", key}).integer > 0);
  }));
}

}  // namespace
}  // namespace ratewell::test
