#include "store/redis/denial_cache.hpp"

#include <gtest/gtest.h>

#include "support/simulated_redis.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class Denials : public testing::Test {
 protected:
  [[nodiscard]] AskedJob job_for(Operation operation, Amount cost = 1,
                                 std::uint32_t subject = 0) const {
    return AskedJob(ask(operation, hourly, cost, subject));
  }

  /// Redis refuses a check in a round trip of 2 ms.
  void refuse(Micros wait) {
    AskedJob job = job_for(check);
    State state = Bucket{new_year + wait};
    job.readings[0] = read(check, false, job.charge(0).demand, state, new_year);
    const Instant sent_at = time.now();
    time.run_for(2ms);
    denials.learn(job, std::array{&state}, {sent_at, time.now(), new_year});
  }

  bool answers(AskedJob job) { return denials.answer(job, time); }

  void SetUp() override { time.run_for(1s); }

  Quota hourly = quota(Algorithm::token_bucket, "1/hour");
  VirtualTime time;
  redis::ChangeTimes changes;
  redis::DenialCache denials{&changes};
};

TEST_F(Denials, ARepeatIsAnsweredWithTheWaitThatIsLeft) {
  refuse(1min);
  time.run_for(97ms);
  AskedJob job = job_for(check);
  ASSERT_TRUE(denials.answer(job, time));
  EXPECT_FALSE(job.accepted);
  EXPECT_EQ(job.readings[0].wait, 1min - 97ms);
  time.run_for(1ms);
  EXPECT_FALSE(answers(job_for(check)));
}

TEST_F(Denials, NoneIsAnsweredPastItsWait) {
  refuse(30ms);
  time.run_for(27ms);
  EXPECT_TRUE(answers(job_for(check)));
  time.run_for(1ms);
  EXPECT_FALSE(answers(job_for(check)));
}

TEST_F(Denials, AnyOtherQuestionGoesToRedis) {
  refuse(1min);
  EXPECT_FALSE(answers(job_for(peek)));
  EXPECT_FALSE(answers(job_for(check, 0)));
  EXPECT_FALSE(answers(job_for(check, 1, 7)));
  EXPECT_TRUE(answers(job_for(check)));
  hourly = quota(Algorithm::token_bucket, "2/hour");
  EXPECT_FALSE(answers(job_for(check)));
}

TEST_F(Denials, OnlyAPeekForADenialIsAnsweredFromAnEarlierOne) {
  AskedJob peeked = job_for(peek);
  peeked.is_for_a_denial = peeked.accepted = true;
  State unused = Bucket{};
  peeked.readings[0] = read(peek, true, peeked.charge(0).demand, unused, new_year);
  denials.learn(peeked, std::array{&unused}, {time.now(), time.now(), new_year});

  AskedJob repeat = job_for(peek);
  EXPECT_FALSE(denials.answer(repeat, time));
  EXPECT_FALSE(answers(job_for(check)));
  repeat.is_for_a_denial = true;
  ASSERT_TRUE(denials.answer(repeat, time));
  EXPECT_TRUE(repeat.accepted);
  EXPECT_EQ(repeat.readings[0].remaining, 1);
  time.run_for(100ms);
  EXPECT_FALSE(denials.answer(repeat, time));
}

TEST_F(Denials, AChangeOnAnotherLoopEndsIt) {
  redis::DenialCache other_loop(&changes);
  for (const Operation operation : {refund, reset, undo, charge}) {
    time.run_for(1ms);
    refuse(1min);
    ASSERT_TRUE(answers(job_for(check)));
    AskedJob change = job_for(operation);
    EXPECT_FALSE(other_loop.answer(change, time));
    EXPECT_FALSE(answers(job_for(check)));
  }
}

}  // namespace
}  // namespace ratewell::test
