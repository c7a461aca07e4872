#include <gmock/gmock.h>

#include "store/memory/memory_store.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class FullMemory : public testing::TestWithParam<Algorithm> {
 protected:
  static constexpr std::size_t max_bytes = std::size_t{512} * 1024;

  /// A limit of 100 an hour. One whose name starts with "shadow" is one.
  AskedJob run(Operation operation, std::string_view limit, std::uint32_t subject,
               Amount cost = 1) {
    Ask asked = ask(operation, quota(GetParam(), "100/hour"), cost, subject);
    Charge& only = asked.charges[0];
    only.limit = only.name = limit;
    only.is_shadow = limit.starts_with("shadow");
    only.on_store_failure = policy;
    AskedJob job(asked);
    store.submit(job);
    return job;
  }

  Amount left(std::string_view limit, std::uint32_t subject) {
    return run(peek, limit, subject).readings[0].remaining;
  }

  /// Returns how many were admitted.
  int flood(std::string_view limit, int subjects = 40'000, Amount cost = 1) {
    int admitted = 0;
    for (int i = 0; i < subjects; ++i)
      admitted += run(check, limit, 1'000'000 + next_++, cost).accepted ? 1 : 0;
    EXPECT_LE(store.table().bytes(), max_bytes);
    return admitted;
  }

  std::vector<std::string> reports(bool degrading) {
    return store.table().pressure.reports(degrading, clock->now());
  }

  std::optional<OnStoreFailure> policy;
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
  memory::MemoryStore store{{.max_memory = max_bytes, .clock = clock}};

 private:
  std::uint32_t next_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Memory, FullMemory, testing::ValuesIn(all_algorithms));

TEST_P(FullMemory, AFloodShutsNobodyOutAndFreesNobodyWhoHasUsedMore) {
  run(check, "ip", 1, 100);
  run(check, "ip", 2, 10);
  EXPECT_EQ(flood("ip"), 40'000);
  EXPECT_EQ(left("ip", 1), 0);
  EXPECT_EQ(left("ip", 2), 90);
  EXPECT_TRUE(run(check, "ip", 3).degraded);
  EXPECT_THAT(reports(true), ElementsAre(HasSubstr("limit 'ip' forgets")));
}

TEST_P(FullMemory, AFloodOnOneLimitCostsAnothersCustomersNothing) {
  for (std::uint32_t customer = 0; customer < 3000; ++customer) run(check, "plan", customer);
  EXPECT_EQ(flood("ip", 40'000, 50), 40'000);
  for (std::uint32_t customer = 0; customer < 3000; ++customer)
    ASSERT_EQ(left("plan", customer), 99);
  const AskedJob newcomer = run(check, "plan", 3000);
  EXPECT_TRUE(newcomer.accepted && !newcomer.degraded);
}

TEST_P(FullMemory, ALimitThatHasFilledItAndIsIdleMakesWayForABusyOne) {
  flood("yesterday");
  EXPECT_EQ(flood("today", 300), 300);
}

TEST_P(FullMemory, ShadowStateGoesFirstAndNeverDisplacesAnyOther) {
  flood("shadow");
  for (std::uint32_t customer = 0; customer < 3000; ++customer) run(check, "plan", customer);
  flood("shadow");
  for (std::uint32_t customer = 0; customer < 3000; ++customer)
    ASSERT_EQ(left("plan", customer), 99);
  EXPECT_THAT(reports(true), ElementsAre());
  EXPECT_THAT(reports(false), ElementsAre(HasSubstr("limit 'shadow' drops")));
}

TEST_P(FullMemory, WithNobodyToForgetANewcomerIsTreatedByItsPolicy) {
  const int held = flood("ip", 20'000, 100);
  EXPECT_LT(held, 20'000);
  for (int i = 0; i < held / 2; ++i) ASSERT_EQ(left("ip", 1'000'000 + i), 0);
  EXPECT_EQ(run(check, "ip", 1).failure.value_or(Failed{}).cause, Cause::store_full);
  policy = OnStoreFailure::allow;
  const AskedJob admitted = run(check, "ip", 1);
  EXPECT_TRUE(admitted.accepted && admitted.degraded);
}

TEST_P(FullMemory, SubjectsThatKeepComingStayWithinItAndAreNotForgotten) {
  for (int round = 0; round < 60; ++round) {
    clock->advance(1ms);
    for (std::uint32_t subject = 0; subject < 2000; ++subject) run(check, "user", subject);
    ASSERT_LE(store.table().bytes(), max_bytes);
  }
  for (std::uint32_t subject = 0; subject < 2000; ++subject) ASSERT_EQ(left("user", subject), 40);
  EXPECT_EQ(reports(false).size(), GetParam() == Algorithm::sliding_log ? 1 : 0);
}

}  // namespace
}  // namespace ratewell::test
