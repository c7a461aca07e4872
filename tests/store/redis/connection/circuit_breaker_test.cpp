#include "store/redis/connection/circuit_breaker.hpp"

#include <gtest/gtest.h>

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class CircuitBreakerTest : public testing::Test {
 protected:
  /// Fails, and then probes every 100 ms until it closes.
  Micros time_to_close(const redis::Fault& fault, Micros round_trip = 1ms) {
    breaker.on_failure(fault, now);
    Micros taken{};
    while (taken < 1min &&
           breaker.on_probe(round_trip, now) != redis::CircuitBreaker::Verdict::closed) {
      now += 100ms;
      taken += 100ms;
    }
    return taken;
  }

  redis::Fault lost{.message = "lost"};
  redis::Fault silent{.message = "silent", .is_silence = true};
  redis::Fault full{.message = "full", .is_full = true};
  Instant now{1h};
  redis::CircuitBreaker breaker{250ms};
};

TEST_F(CircuitBreakerTest, ASingleOutageEndsWithinASecond) {
  EXPECT_EQ(time_to_close(lost), 0s);
  EXPECT_EQ(time_to_close(silent), 1s);
  EXPECT_EQ(time_to_close(full), 1s);
}

TEST_F(CircuitBreakerTest, EachRelapseDoublesTheWaitUntilItHasBeenWell) {
  for (const Micros expected : {1s, 2s, 4s, 8s, 16s, 16s}) EXPECT_EQ(time_to_close(full), expected);
  now += 10s;
  EXPECT_EQ(time_to_close(full), 1s);
}

TEST_F(CircuitBreakerTest, AServerThatAnswersNearTheTimeOutStaysFailed) {
  EXPECT_EQ(time_to_close(lost, 240ms), 0s);
  EXPECT_EQ(time_to_close(silent, 200ms), 1min);
}

}  // namespace
}  // namespace ratewell::test
