#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "io/scheduler.hpp"
#include "ratewell/clock.hpp"
#include "ratewell/decision.hpp"
#include "store/redis/connection/link.hpp"
#include "support/redis_server.hpp"

namespace ratewell::test {

/// A scheduler whose time jumps from one task to the next.
class VirtualTime final : public Scheduler {
 public:
  void post(Task task) override { after({}, std::move(task)); }
  std::unique_ptr<Timer> make_timer() override;
  [[nodiscard]] Instant now() const override { return now_; }

  void after(Micros delay, Task task) { tasks_.emplace(now_ + delay, std::move(task)); }
  void run_for(Micros duration);

  /// Moves with this time.
  std::shared_ptr<ManualClock> clock =
      std::make_shared<ManualClock>(Time(std::chrono::seconds(1'798'761'600)));

 private:
  Instant now_{};
  std::multimap<Instant, Task> tasks_;
};

/// Redis servers with no sockets, which suffer faults. By themselves they keep counters, tell jobs
/// apart by their costs, and record what they run. Given an engine, they run the real scripts in
/// that, at the virtual time.
class SimulatedRedis final : public redis::Dialer {
 public:
  enum class Layout : std::uint8_t {
    single,
    cluster,
    cluster_without_map,
    cross_slot_endpoint,
    sentinel
  };
  static constexpr int node_count = 4;

  /// What happened to one job's charge on one key.
  struct Runs {
    int attempts = 0;
    int taken = 0;
    int given_back = 0;
  };

  SimulatedRedis(VirtualTime& time, std::mt19937& random, Layout layout,
                 RedisServer* engine = nullptr);
  ~SimulatedRedis() override;

  static HostPort address_of(int node) { return {"node" + std::to_string(node), 6379}; }
  std::unique_ptr<redis::Link> dial(const HostPort& address,
                                    redis::Link::Listener& listener) override;

  /// For one event loop, so that it can be cut off alone.
  std::shared_ptr<redis::Dialer> dialer_for(int client);

  enum class Outage : std::uint8_t { frozen, full, lost_reply, crashed, slow };
  // Each of these starts now. Those with no length are over within a second.
  void inject_outage();
  void inject_outage(Outage kind, Millis length);
  void cut_off(int client, Millis length);
  void inject_harmless_change();

  /// The next call by digest finds no script, and right after it another client loads it.
  void flush_script_for_one_call() { nodes_[0].misses_script_once = true; }

  /// Whether the reply to a call that ran may have been lost.
  bool has_lost_a_reply = false;
  /// By cost and key.
  std::map<std::pair<std::int64_t, std::string>, Runs> runs;

 private:
  struct Connection;
  class SimulatedLink;
  class ClientDialer;
  struct Node {
    int crashes = 0;
    int refusals = 0;
    int slowdowns = 0;
    Instant frozen_until{};
    std::set<std::string> scripts;
    bool misses_script_once = false;
    bool loses_next_reply = false;
  };
  /// An eighth of the slots, which move together.
  struct Region {
    int owner = 0;
    int moving_to = -1;
    std::set<std::string> moved{};
  };

  int pick(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  [[nodiscard]] bool is_cluster() const {
    return layout_ == Layout::cluster || layout_ == Layout::cluster_without_map;
  }
  std::unique_ptr<redis::Link> dial_as(int client, const HostPort& address,
                                       redis::Link::Listener& listener);
  void fail_over(int node);
  redis::Reply run_script(const std::vector<std::string>& words,
                          const std::vector<std::string>& keys);
  redis::Reply run_in_engine(std::vector<std::string> words, const std::vector<std::string>& keys);
  void deliver(const std::shared_ptr<Connection>& connection,
               const std::vector<std::string>& words);
  void answer(const std::shared_ptr<Connection>& connection, redis::Reply reply);
  void cut(const std::shared_ptr<Connection>& connection);
  redis::Reply execute(Connection& connection, const std::vector<std::string>& words);
  [[nodiscard]] redis::Reply slot_map() const;
  [[nodiscard]] std::string misplaced(int node, bool asking,
                                      const std::vector<std::string>& keys) const;
  redis::Reply run_batch(const std::vector<std::string>& keys, std::string_view plan,
                         std::string_view jobs);
  [[nodiscard]] double used_at(const std::string& key) const;
  void record(const std::string& key, double cost, bool undoes, bool fits);
  void migrate(Region& region);

  VirtualTime& time_;
  std::mt19937& random_;
  Layout layout_;
  RedisServer* engine_;
  /// Under Sentinel.
  int primary_ = 0;
  std::map<int, Instant> cut_off_until_;
  std::array<Node, node_count> nodes_{};
  std::array<Region, 8> regions_{};
  std::vector<std::shared_ptr<Connection>> connections_;
  std::map<std::string, double> counters_;
};

}  // namespace ratewell::test
