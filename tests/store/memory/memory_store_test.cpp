#include "store/memory/memory_store.hpp"

#include <map>
#include <thread>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

class MemoryStoreTest : public testing::TestWithParam<Algorithm> {
 protected:
  AskedJob run(Operation operation, std::uint32_t subject) {
    AskedJob job(ask(operation, quota(GetParam(), "2/minute"), 1, subject));
    store.submit(job);
    return job;
  }

  /// Returns how many subjects it took.
  std::uint32_t fill() {
    std::uint32_t subject = 0;
    while (subject < 100'000 && !run(Operation::check, subject).failure) ++subject;
    return subject;
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
  memory::MemoryStore store{{.on_store_failure = OnStoreFailure::deny,
                             .max_memory = std::size_t{128} * 1024,
                             .clock = clock}};
};

INSTANTIATE_TEST_SUITE_P(Memory, MemoryStoreTest, testing::ValuesIn(all_algorithms));

TEST_P(MemoryStoreTest, WhenFullUnderDenyItRefusesNewSubjectsAndKeepsServingTheRest) {
  const std::uint32_t held = fill();
  EXPECT_THAT(held, testing::AllOf(testing::Gt(1000), testing::Lt(128 * 1024 / 40)));

  const Failed refusal = run(Operation::check, held).failure.value_or(Failed{});
  EXPECT_EQ(refusal.cause, Cause::store_full);
  EXPECT_THAT(refusal.message, testing::HasSubstr("--max-memory"));
  EXPECT_TRUE(run(Operation::peek, held).accepted);
  for (std::uint32_t subject = 0; subject < held; ++subject) {
    ASSERT_TRUE(run(Operation::check, subject).accepted);
    ASSERT_FALSE(run(Operation::check, subject).accepted);
  }
}

TEST_P(MemoryStoreTest, ExpiredStateMakesRoomForAsManyAgain) {
  const std::uint32_t held = fill();
  clock->advance(2min);
  EXPECT_EQ(fill(), held);
}

TEST_P(MemoryStoreTest, ASweepKeepsLiveState) {
  run(Operation::check, 1);
  clock->advance(2min);
  run(Operation::check, 2);
  clock->advance(10s);
  store.table().sweep();
  EXPECT_EQ(store.table().size(), 1);
  EXPECT_EQ(run(Operation::peek, 2).readings[0].remaining, 1);
}

TEST_P(MemoryStoreTest, StateWithNothingUsedIsNotKept) {
  run(Operation::peek, 1);
  run(Operation::refund, 2);
  run(Operation::check, 3);
  run(Operation::refund, 3);
  run(Operation::check, 4);
  run(Operation::reset, 4);
  EXPECT_EQ(store.table().size(), 0);
}

TEST(MemoryStoreThreads, ExpiredStateGoesWithNoTraffic) {
  const auto clock = std::make_shared<ManualClock>(new_year);
  memory::MemoryStore store({.max_memory = std::size_t{1} << 20U, .clock = clock});
  AskedJob job(ask(Operation::check, quota(Algorithm::sliding_log, "1/s")));
  store.submit(job);
  ASSERT_EQ(store.table().size(), 1);
  clock->advance(1s);
  for (int polls = 0; polls < 3000 && store.table().size() > 0; ++polls)
    std::this_thread::sleep_for(10ms);
  EXPECT_EQ(store.table().size(), 0);
}

RC_GTEST_PROP(Shard, HoldsWhatAMapHolds, ()) {
  memory::Shard<State> shard;
  std::map<std::uint64_t, Time> expiries;
  const auto id_of = [](std::uint64_t key) { return StateId{key, key}; };
  Time now = new_year;
  for (int step = *rc::gen::inRange(0, 400); step > 0; --step) {
    const auto key = *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(1, 120));
    if (key % 40 == 0) {
      shard.sweep_if_due(now += 1s);
      std::erase_if(expiries, [&](const auto& entry) { return entry.second <= now; });
    } else if (expiries.erase(key) > 0) {
      shard.erase(id_of(key));
    } else {
      shard.insert(id_of(key), 0,
                   Bucket{expiries[key] = now + std::chrono::seconds(1 + (step % 4))});
    }
    RC_ASSERT(shard.size() == expiries.size());
    for (const auto& [held, expiry] : expiries) {
      const auto* slot = shard.find(id_of(held));
      RC_ASSERT(slot != nullptr && expires_at(slot->value) == expiry);
    }
    RC_ASSERT((shard.find(id_of(key)) != nullptr) == expiries.contains(key));
  }
}

RC_GTEST_PROP(SlidingLogSize, MergingKeepsTheTotalAndNeverShowsLessUsed, ()) {
  const Quota hourly = quota(Algorithm::sliding_log, "1000/hour");
  SlidingLog exact;
  Time now = new_year;
  for (int step = *rc::gen::inRange(0, 300); step > 0; --step) {
    exact.take(1, hourly, now += std::chrono::seconds(*rc::gen::inRange(0, 30)));
  }
  const auto most = *rc::gen::inRange<std::size_t>(1, 40);
  SlidingLog merged = exact;
  merged.merge_down_to(most);
  RC_ASSERT(merged.size() <= most && merged.expires_at() == exact.expires_at());
  RC_ASSERT(merged.used(hourly, now) == exact.used(hourly, now));
  for (Time later = now; later < now + 1h; later += 1min) {
    RC_ASSERT(merged.used(hourly, later) >= exact.used(hourly, later));
  }
}

TEST(SlidingLogSize, StaysNearAThousandEntriesUnderAnyTraffic) {
  for (const std::string_view rate : {"1000/s", "1000000/s", "3/s"}) {
    const Quota log_quota = quota(Algorithm::sliding_log, rate);
    SlidingLog log;
    for (Time now = new_year; now < new_year + 3s; now += 37us) {
      log.take(1, log_quota, now);
      ASSERT_LE(log.size(), 1001) << rate;
    }
  }
}

}  // namespace
}  // namespace ratewell::test
