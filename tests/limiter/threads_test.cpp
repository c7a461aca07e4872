#include <atomic>
#include <latch>
#include <thread>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "ratewell/limiter.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

void at_once(int count, const std::function<void(int)>& work) {
  std::latch ready(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      ready.arrive_and_wait();
      work(index);
    });
  }
}

class Threads : public testing::TestWithParam<std::tuple<StoreKind, Algorithm>> {
 protected:
  static Algorithm algorithm() { return std::get<1>(GetParam()); }

  Options options = options_for(std::get<0>(GetParam()), std::make_shared<ManualClock>(new_year));
  std::atomic<int> admitted = 0;
};

INSTANTIATE_TEST_SUITE_P(Library, Threads,
                         testing::Combine(testing::Values(StoreKind::memory, StoreKind::redis),
                                          testing::ValuesIn(all_algorithms)));

TEST_P(Threads, OfFiftyCallersAtOnceOnePasses) {
  Limiter limiter(Rules::from_rate("1/hour", {.algorithm = algorithm()}), options);
  at_once(50, [&](int /*index*/) { admitted += limiter.check({.key = "k"}).allowed() ? 1 : 0; });
  EXPECT_EQ(admitted, 1);
}

TEST_P(Threads, OverlappingLimitsStayAllOrNothing) {
  Limiter limiter(Rules::from_yaml(fmt::format(R"(limits:
    - {{name: user, per: user, rate: 200/hour, algorithm: {0}}}
    - {{name: site, rate: 1000/hour, algorithm: {0}}})",
                                               name_of(algorithm()))),
                  options);
  const auto user = [](int index) { return Request{{{"user", std::to_string(index)}}}; };
  at_once(8, [&](int index) {
    for (int i = 0; i < 300; ++i) admitted += limiter.check(user(index)).allowed() ? 1 : 0;
  });
  std::int64_t charged_to_users = 0;
  for (int index = 0; index < 8; ++index) {
    charged_to_users += 200 - limiter.peek(user(index)).limits.at(0).remaining;
  }
  EXPECT_EQ(admitted, 1000);
  EXPECT_EQ(charged_to_users, 1000);
}

TEST_P(Threads, AFloodOfAsynchronousCallsWaitsForRoomAndEachIsAnsweredOnce) {
  std::atomic<int> denied = 0;
  {
    Limiter limiter(Rules::from_rate("5000/hour", {.algorithm = algorithm()}), options);
    at_once(4, [&](int /*index*/) {
      for (int i = 0; i < 3000; ++i) {
        limiter.check_async({}, [&](const Decision& decision) {
          if (decision.failure() == nullptr) ++(decision.allowed() ? admitted : denied);
        });
      }
    });
  }
  EXPECT_EQ(admitted, 5000);
  EXPECT_EQ(denied, 7000);
}

TEST(CallbackThreads, TwoLimitersWithFullQueuesMayCallEachOther) {
  constexpr int calls = 5000;
  const Options options = options_for(StoreKind::redis);
  std::array limiters{Limiter(Rules::from_rate("1/hour"), options),
                      Limiter(Rules::from_rate("1/hour"), options)};
  std::latch both_in_callbacks(2);
  std::latch answered(std::ptrdiff_t{2} * calls);
  for (std::size_t i = 0; i < 2; ++i) {
    limiters.at(i).check_async({}, [&, &other = limiters.at(1 - i)](const Decision& /*decision*/) {
      both_in_callbacks.arrive_and_wait();
      EXPECT_NE(other.check({}).failure(), nullptr);
      for (int call = 0; call < calls; ++call) {
        other.check_async({}, [&](const Decision& /*decision*/) { answered.count_down(); });
      }
    });
  }
  answered.wait();
  for (Limiter& limiter : limiters) limiter = Limiter();
}

}  // namespace
}  // namespace ratewell::test
