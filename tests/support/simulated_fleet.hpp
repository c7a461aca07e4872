#pragma once

#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "store/redis/redis_store.hpp"
#include "support/simulated_redis.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {

/// Real stores, in several processes of several loops, on simulated servers with the real scripts.
class SimulatedFleet {
 public:
  struct Record final : AskedJob {
    Record(Ask asked, int by, const VirtualTime& clock)
        : AskedJob(std::move(asked)), process(by), time(clock), submitted_at(clock.now()) {}
    void finish() override {
      ++finishes;
      finished_at = time.now();
      if (then) then(*this);
    }

    int process;
    const VirtualTime& time;
    Instant submitted_at;
    Instant finished_at;
    int finishes = 0;
    std::function<void(const Record&)> then;
  };

  SimulatedFleet(std::mt19937& random, SimulatedRedis::Layout layout, int processes, int loops)
      : servers(time, random, layout, &shared_redis()), random_(random), loops_(loops) {
    shared_redis().call({"FLUSHALL"});
    const bool has_sentinel = layout == SimulatedRedis::Layout::sentinel;
    const redis::Location location{
        {SimulatedRedis::address_of(has_sentinel ? SimulatedRedis::node_count - 1 : 0)},
        has_sentinel ? "main" : ""};
    for (int i = 0; i < processes; ++i) {
      Process& process = processes_.emplace_back(location, time.clock);
      for (int loop = 0; loop < loops; ++loop) {
        process.stores
            .emplace_back(time, servers.dialer_for((i * loops) + loop), process.settings,
                          process.health, &process.fallback, random())
            .open([](const MaybeFailed& /*failure*/) {});
      }
    }
  }

  /// To any of the process's loops.
  const Record& submit(int process, Ask asked, std::function<void(const Record&)> then = {}) {
    Record& record = records.emplace_back(std::move(asked), process, time);
    record.then = std::move(then);
    processes_.at(process).stores.at(random_() % loops_).submit(record);
    return record;
  }

  outage::Fallback& fallback_of(int process) { return processes_.at(process).fallback; }

  VirtualTime time;
  SimulatedRedis servers;
  std::deque<Record> records;

 private:
  struct Process {
    Process(const redis::Location& location, std::shared_ptr<Clock> clock)
        : settings{.location = location,
                   .prefix = "",
                   .timeout = Millis(250),
                   .changes = std::make_shared<redis::ChangeTimes>()},
          fallback({.max_memory = std::size_t{1} << 17U, .clock = std::move(clock)}) {}

    redis::Settings settings;
    redis::Health health{[](LogLevel /*level*/, std::string_view /*line*/) {}};
    outage::Fallback fallback;
    std::deque<redis::RedisStore> stores;
  };

  std::mt19937& random_;
  int loops_;
  std::deque<Process> processes_;
};

}  // namespace ratewell::test
