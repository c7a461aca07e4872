#include "store/outage/fallback.hpp"

#include <gmock/gmock.h>

#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class FallbackTest : public testing::TestWithParam<Algorithm> {
 protected:
  static Quota hourly() { return quota(GetParam(), "12/hour"); }

  /// Tells the fallback that Redis holds `used` for the subject.
  AskedJob see(std::uint32_t subject, Amount used, Time at = new_year, Operation operation = peek) {
    AskedJob job(ask(operation, hourly(), 1, subject));
    State state = unused_state(GetParam());
    const Demand demand{hourly(), used};
    change(Operation::charge, {&demand, &state}, new_year);
    job.accepted = true;
    job.readings[0] = read(Operation::check, true, job.charge(0).demand, state, at);
    fallback->replicas.clock.on_reply(at, 0s);
    fallback->learn(job, std::array{&state}, at, 0);
    return job;
  }

  AskedJob decide(const Ask& asked) {
    AskedJob job(asked);
    fallback->decide(job, /*may_have_run=*/false);
    EXPECT_TRUE(job.degraded);
    return job;
  }

  int admit(std::uint32_t subject) {
    int admitted = 0;
    while (admitted < 99 && decide(ask(Operation::check, hourly(), 1, subject)).accepted)
      ++admitted;
    return admitted;
  }

  void share_among(std::int64_t nodes) {
    fallback = std::make_unique<outage::Fallback>(
        Options{.nodes = nodes, .max_memory = std::size_t{1} << 20U, .clock = clock});
  }

  void SetUp() override { share_among(1); }

  /// Years ahead of Redis's, which must not matter.
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year + 20'000h);
  std::unique_ptr<outage::Fallback> fallback;
};

INSTANTIATE_TEST_SUITE_P(Outage, FallbackTest, testing::ValuesIn(all_algorithms));

TEST_P(FallbackTest, CarriesOnFromTheLastStateSeen) {
  see(1, 9);
  EXPECT_EQ(admit(1), 3);
  EXPECT_EQ(admit(2), 12);
  clock->advance(2h);
  EXPECT_EQ(admit(1), 12);
}

TEST_P(FallbackTest, AnOlderReplyDoesNotReplaceANewerOne) {
  see(1, 12, new_year + 2us);
  see(1, 11, new_year + 1us);
  EXPECT_EQ(admit(1), 0);
}

TEST_P(FallbackTest, ACrowdLeavesRoomForWhoIsOutOfQuotaAndForNewcomers) {
  for (std::uint32_t subject = 10; subject < 30'000; ++subject) see(subject, 1);
  see(1, 12);
  EXPECT_EQ(admit(1), 0);
  EXPECT_EQ(admit(2), 12);
}

TEST_P(FallbackTest, EachNodeTakesItsShareAsFarAsWhatIsLeftGoes) {
  share_among(3);
  see(1, 10);
  EXPECT_EQ(decide(ask(Operation::peek, hourly(), 1, 2)).readings[0].remaining, 4);
  EXPECT_EQ(admit(1), 2);
  EXPECT_EQ(admit(2), 4);
}

TEST_P(FallbackTest, ANodeThatHasServedASubjectHasALargerShareOfIt) {
  share_among(12);
  // A bucket counts what has drained, and not what came out of its burst.
  for (Amount served = 1; served <= (hourly().is_bucket() ? 5 : 4); ++served) {
    see(1, hourly().is_bucket() ? 1 : served, new_year, check);
  }
  EXPECT_THAT(admit(1), testing::AllOf(testing::Ge(5), testing::Le(6)));
  EXPECT_EQ(admit(2), 1);
}

TEST_P(FallbackTest, TheWaitForTheShareIsTrue) {
  share_among(3);
  see(2, 1);
  ASSERT_EQ(admit(1), 4);
  const auto wait = decide(ask(Operation::check, hourly(), 1, 1)).readings[0].wait;
  EXPECT_GT(wait, 0s);
  clock->advance(wait.value_or(0s) - 1us);
  EXPECT_EQ(admit(1), 0);
  clock->advance(1us);
  EXPECT_GT(admit(1), 0);
}

TEST_P(FallbackTest, NoReplyErasesTheLedgerOrAdmitsPastIt) {
  see(1, 2);
  ASSERT_EQ(admit(1), 10);
  const AskedJob late = see(1, 3, new_year, check);
  EXPECT_FALSE(late.accepted);
  EXPECT_GT(late.readings[0].wait, 0s);
  EXPECT_EQ(admit(1), 0);
}

TEST_P(FallbackTest, ARefundComesOffTheLedger) {
  see(2, 1);
  decide(ask(Operation::charge, hourly(), 7, 1));
  decide(ask(Operation::refund, hourly(), 3, 1));
  const auto claimed =
      fallback->replicas.claim_any(this, 10, [](const Digest& /*subject*/) { return true; });
  ASSERT_EQ(claimed.size(), 1);
  EXPECT_EQ(claimed[0].demand.cost, 4);
}

TEST_P(FallbackTest, ACrowdInAnOutageKeepsTheLedgerBoundedAndShutsNobodyOut) {
  see(1, 12);
  for (std::uint32_t subject = 10; subject < 30'000; ++subject) {
    ASSERT_TRUE(decide(ask(Operation::check, hourly(), 1, subject)).accepted);
  }
  EXPECT_LE(fallback->replicas.table.bytes(), 1.01 * (1U << 20U));
  EXPECT_EQ(fallback->replicas.open_ledgers, fallback->replicas.table.size() - 1);
  EXPECT_EQ(admit(1), 0);
}

TEST_P(FallbackTest, AShareBelowOneStillAdmitsOne) {
  share_among(50);
  EXPECT_EQ(admit(1), 1);
}

TEST_P(FallbackTest, ADenyingLimitLeavesTheLocalOnesUncharged) {
  Ask mixed = ask(Operation::check, hourly(), 1, 1);
  for (const OnStoreFailure policy : {OnStoreFailure::allow, OnStoreFailure::deny}) {
    mixed.charges.push_back(ask(Operation::check, hourly(), 1, 2).charges[0]);
    mixed.charges.back().on_store_failure = policy;
  }
  const AskedJob job = decide(mixed);
  EXPECT_FALSE(job.accepted);
  EXPECT_EQ(job.readings[1].wait, 0s);
  EXPECT_EQ(job.readings[2].wait, 1s);
  EXPECT_EQ(admit(1), 12);
}

}  // namespace
}  // namespace ratewell::test
