// Compares the asynchronous library with the usual way to run a token bucket in Redis: one script
// call for each decision, pipelined. Both use 100,000 keys on the same Redis, in alternate rounds.

#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <ratewell/ratewell.hpp>

#include "support/redis_server.hpp"
#include "timing.hpp"

namespace bench {
// Embedded by the build, from peers/bucket.lua.
extern const std::string_view script_per_decision;
}  // namespace bench

namespace {

using ratewell::test::RedisClient;
using ratewell::test::RedisServer;

constexpr int key_count = 100'000;
constexpr int decisions_per_round = 102'400;
constexpr int rounds = 31;
constexpr int pipeline_depth = 64;

std::string key_for(int decision) {
  return fmt::format("user-{}", decision * std::int64_t{7919} % key_count);
}

int run_script_per_decision(RedisServer& redis) {
  RedisClient client(redis.port());
  const std::string digest = client.call({"SCRIPT", "LOAD", bench::script_per_decision}).text;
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
    int admitted = 0;
    const double seconds = bench::seconds_for([&] { admitted = run(redis); });
    redis_micros.push_back((cpu_seconds(redis) - cpu_before) * 1e6 / decisions_per_round);
    rates.push_back(decisions_per_round / seconds);
    if (admitted != decisions_per_round ||
        redis.call({"DBSIZE"}).integer < std::int64_t{2} * key_count) {
      throw std::runtime_error(fmt::format("{}: not every decision reached Redis", name));
    }
  }

  void report() const {
    bench::report(fmt::format("{}, decisions a second", name), rates);
    bench::report(fmt::format("{}, us of Redis's CPU", name), redis_micros);
  }
};

bool compare() {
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
  baseline.report();
  library.report();
  return bench::report("ratio (at least 2.5)", bench::ratios(library.rates, baseline.rates)) >= 2.5;
}

}  // namespace

int main() { return bench::run(compare); }
