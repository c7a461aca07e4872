#include <gmock/gmock.h>

#include "base/assert.hpp"
#include "limiter/decide.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

/// Answers each job as the test says.
class ScriptedStore final : public Store {
 public:
  explicit ScriptedStore(std::function<void(Job&)> answer) : answer_(std::move(answer)) {}

  void submit(Job& job) override {
    answer_(job);
    job.finish();
  }

  /// Checks one limit for each name. Those that start with "shadow" are shadow limits.
  Decision check(std::initializer_list<std::string_view> names) {
    const auto make_plan = [&](Plan& plan) {
      for (const std::string_view name : names) {
        plan.charges.emplace_back(Charge{name, {}, {quota(Algorithm::sliding_log, "5/hour"), 1}},
                                  name, name.starts_with("shadow") ? Role::shadow : Role::enforced);
      }
      return MaybeFailed();
    };
    Decision decision;
    decide_and_wait(*this, Operation::check, make_plan,
                    [&](Decision&& made, const Plan& /*plan*/) { decision = std::move(made); });
    return decision;
  }

 private:
  std::function<void(Job&)> answer_;
};

TEST(CallDeathTest, ARefusalWithNoWaitIsABugAndStillADenial) {
  ScriptedStore store([](Job& job) { job.accepted = false; });
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH((void)store.check({"a"}), "goes_ahead");

  const auto fatal = std::exchange(on_failed_assertion, [](const char*, std::source_location) {});
  EXPECT_EQ(store.check({"a"}).retry_after(), Millis(1));
  on_failed_assertion = fatal;
}

TEST(Call, AShadowLimitWhoseJobFailsIsReportedAsNotJudged) {
  ScriptedStore store([](Job& job) {
    job.accepted = job.charge(0).limit != "shadow-1";
    if (!job.accepted) job.failure = {Cause::store_full, "no room"};
  });
  const Decision decision = store.check({"shadow-1", "a", "shadow-2"});
  EXPECT_TRUE(decision.allowed());
  EXPECT_THAT(decision.limits,
              testing::ElementsAre(testing::Field(&LimitDecision::name, "a"),
                                   testing::Field(&LimitDecision::name, "shadow-2")));
  EXPECT_THAT(decision.skipped, testing::ElementsAre(SkippedLimit{"shadow-1", "", "no room"}));
}

}  // namespace
}  // namespace ratewell::test
