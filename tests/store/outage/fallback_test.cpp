#include "store/outage/fallback.hpp"

#include <gtest/gtest.h>

#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class FallbackTest : public testing::TestWithParam<Algorithm> {
 protected:
  static Quota hourly() { return quota(GetParam(), "12/hour"); }

  /// Tells the fallback that Redis holds `used` for the subject.
  void see(std::uint32_t subject, Amount used, Time at = new_year) {
    const Charge charge = ask(Operation::check, hourly(), 1, subject).charges[0];
    State state = unused_state(GetParam());
    const Demand demand{hourly(), used};
    change(Operation::charge, {&demand, &state}, new_year);
    fallback->note_time(at);
    fallback->remember(charge, state, at);
  }

  AskedJob decide(const Ask& asked) {
    AskedJob job(asked);
    fallback->decide(job);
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
    fallback = std::make_unique<Fallback>(
        Options{.nodes = nodes, .max_memory = std::size_t{1} << 20U, .clock = clock});
  }

  void SetUp() override { share_among(1); }

  /// Years ahead of Redis's, which must not matter.
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year + 20'000h);
  std::unique_ptr<Fallback> fallback;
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

TEST_P(FallbackTest, EachNodeTakesItsShareOfWhatIsLeft) {
  share_among(3);
  see(1, 6);
  EXPECT_EQ(decide(ask(Operation::peek, hourly(), 1, 1)).readings[0].remaining, 2);
  EXPECT_EQ(admit(1), 2);
  EXPECT_EQ(admit(2), 4);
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
