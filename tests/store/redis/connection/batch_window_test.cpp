#include "store/redis/connection/batch_window.hpp"

#include <gtest/gtest.h>

namespace ratewell::redis {
namespace {

using namespace std::chrono_literals;

class BatchWindowTest : public testing::Test {
 protected:
  /// Sends full batches, each answered after `round_trip`, and returns the last one's size.
  std::size_t run(int rounds, const std::function<Micros(std::size_t)>& round_trip) {
    for (; rounds > 0; --rounds) {
      const std::size_t size = window.batch_limit(now);
      const Instant sent_at = std::exchange(now, now + round_trip(size));
      slowest = std::max(slowest, round_trip(size));
      window.on_reply(sent_at, now, size);
    }
    return window.batch_limit(now);
  }

  BatchWindow window{250ms};
  Instant now;
  Micros slowest{};
};

TEST_F(BatchWindowTest, GrowsToFullBatchesWhileRepliesAreQuickAndStartsAgainAfterALull) {
  EXPECT_EQ(run(5, [](std::size_t) { return 1ms; }), 256);
  now += 1s;
  EXPECT_EQ(window.batch_limit(now), 15);
}

TEST_F(BatchWindowTest, KeepsRepliesWithinTheTimeOutWhenHundredsOfConnectionsDoTheSame) {
  run(200, [](std::size_t size) { return 500 * 20us * static_cast<int>(size); });
  EXPECT_LT(slowest, 250ms);
}

TEST_F(BatchWindowTest, ADistantRedisIsNotTakenForABusyOne) {
  window.restart(150ms);
  EXPECT_EQ(run(5, [](std::size_t) { return 151ms; }), 256);
}

}  // namespace
}  // namespace ratewell::redis
