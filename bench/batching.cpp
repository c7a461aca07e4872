// Compares the asynchronous library with the usual way to run a token bucket in Redis: one script
// call for each decision, pipelined. Both use 100,000 keys on the same Redis, in alternate rounds.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <ratewell/ratewell.hpp>

#include "support/redis_server.hpp"

namespace {

using ratewell::test::RedisClient;
using ratewell::test::RedisServer;

constexpr int key_count = 100'000;
constexpr int decisions_per_round = 102'400;
constexpr int rounds = 31;
constexpr int pipeline_depth = 64;
constexpr double target_ratio = 2.5;

// As lean as such a script gets: one clock read, one GET, one SET and one number stored.
constexpr std::string_view script_per_decision = R"(
local interval, burst = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now) + interval
local spare = burst * interval - (full_at - now)
if spare < 0 then return {0, 0, -spare} end
redis.call('SET', KEYS[1], string.format('%d', full_at),
           'PX', string.format('%d', (full_at - now) / 1000 + 1))
return {1, math.floor(spare / interval), 0}
)";

std::string key_for(int decision) {
  return fmt::format("user-{}", decision * std::int64_t{7919} % key_count);
}

int run_script_per_decision(RedisServer& redis) {
  RedisClient client(redis.port());
  const std::string digest = client.call({"SCRIPT", "LOAD", script_per_decision}).text;
  int admitted = 0;
  // One pipeline ahead, so that Redis never waits for this client.
  for (int sent = 0; sent <= decisions_per_round; sent += pipeline_depth) {
    std::string pipeline;
    for (int i = sent; i < std::min(sent + pipeline_depth, decisions_per_round); ++i) {
      pipeline += ratewell::redis::command({"EVALSHA", digest, "1", key_for(i), "36000000", "100"});
    }
    client.send(pipeline);
    for (int i = 0; sent > 0 && i < pipeline_depth; ++i) {
      admitted += static_cast<int>(client.receive().items.at(0).integer);
    }
  }
  return admitted;
}

int run_library(RedisServer& redis) {
  std::atomic<int> admitted = 0;
  {
    ratewell::Limiter limiter(ratewell::Rules::from_rate("100/hour", {.burst = 100}),
                              {.store = redis.url()});
    for (int i = 0; i < decisions_per_round; ++i) {
      limiter.check_async({.key = key_for(i)}, [&](const ratewell::Decision& decision) {
        if (decision.allowed() && !decision.degraded) ++admitted;
      });
    }
  }
  return admitted;
}

double cpu_seconds(RedisServer& redis) {
  const std::string info = redis.call({"INFO", "cpu"}).text;
  const auto field = [&](std::string_view name) {
    return std::stod(info.substr(info.find(name) + name.size()));
  };
  return field("used_cpu_sys:") + field("used_cpu_user:");
}

struct Contender {
  std::string_view name;
  int (*run)(RedisServer&);
  std::vector<double> rates{};
  std::vector<double> redis_micros{};

  void measure(RedisServer& redis) {
    const double cpu_before = cpu_seconds(redis);
    const auto start = std::chrono::steady_clock::now();
    const int admitted = run(redis);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    redis_micros.push_back((cpu_seconds(redis) - cpu_before) * 1e6 / decisions_per_round);
    rates.push_back(decisions_per_round / took.count());
    if (admitted != decisions_per_round || redis.call({"DBSIZE"}).integer != 2 * key_count) {
      throw std::runtime_error(fmt::format("{}: not every decision reached Redis", name));
    }
  }

  void report() {
    std::ranges::sort(rates);
    std::ranges::sort(redis_micros);
    fmt::print("{:32} {:8.0f} a second ({:.0f} to {:.0f}), {:.2f} us of Redis CPU each\n", name,
               rates[rounds / 2], rates.front(), rates.back(), redis_micros[rounds / 2]);
  }
};

}  // namespace

int main() try {
  RedisServer redis;
  Contender baseline{"one script call for each", run_script_per_decision};
  Contender library{"Ratewell, asynchronous", run_library};
  // Creates the keys, which then stay live.
  baseline.run(redis);
  library.run(redis);
  for (int round = 0; round < rounds; ++round) {
    baseline.measure(redis);
    library.measure(redis);
  }
  // The machine's speed drifts, so each round is compared with its neighbour.
  std::vector<double> ratios(rounds);
  std::ranges::transform(library.rates, baseline.rates, ratios.begin(), std::divides());
  std::ranges::sort(ratios);
  baseline.report();
  library.report();
  const double ratio = ratios[rounds / 2];
  fmt::print("median ratio: {:.2f} (quartiles {:.2f} and {:.2f}; target {})\n", ratio,
             ratios[rounds / 4], ratios[3 * rounds / 4], target_ratio);
  return ratio >= target_ratio ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
