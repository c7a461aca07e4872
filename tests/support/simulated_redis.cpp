#include "support/simulated_redis.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/packing.hpp"
#include "store/redis/routing/slots.hpp"
#include "store/redis/script/batch.hpp"
#include "store/redis/script/scripts.hpp"
#include "store/redis/script/state_format.hpp"

namespace ratewell::test {
namespace {

using redis::Reply;
using Kind = Reply::Kind;
using std::chrono::milliseconds;

constexpr int slots_per_region = redis::slot_count / 8;
constexpr std::int64_t redis_time = 1'000'000;

Reply error(std::string text) { return {Kind::error, std::move(text)}; }
Reply bulk(std::string text) { return {Kind::text, std::move(text)}; }
Reply integer(std::int64_t value) { return {Kind::integer, "", value}; }
Reply array(std::vector<Reply> items) { return {Kind::array, "", 0, std::move(items)}; }

int slot_of_key(const std::string& key) {
  const std::size_t open = key.find('{') + 1;
  return redis::slot_of(std::string_view(key).substr(open, key.find('}') - open));
}

class VirtualTimer final : public Timer {
 public:
  explicit VirtualTimer(VirtualTime& time) : time_(time) {}

  void set(Micros delay, Task task) override {
    task_ = std::make_shared<Task>(std::move(task));
    time_.after(delay, [wanted = std::weak_ptr(task_)] {
      if (const auto due = wanted.lock()) (*due)();
    });
  }

 private:
  VirtualTime& time_;
  std::shared_ptr<Task> task_;
};

struct Term {
  bool undoes;
  bool writes_back;
  bool writes;
  double ceiling;
  double cost;
};

std::vector<Term> read_terms(std::string_view plan) {
  plan.remove_prefix((3 * sizeof(double)) + sizeof(std::uint16_t));
  std::vector<Term> terms(unpack<std::uint16_t>(plan));
  for (Term& term : terms) {
    plan.remove_prefix(1);
    const auto action = unpack<std::uint8_t>(plan);
    term.undoes = action == 4;
    term.writes_back = action == 5;
    term.writes = unpack<bool>(plan);
    plan.remove_prefix(sizeof(std::uint16_t) + (4 * sizeof(double)));
    term.ceiling = unpack<double>(plan);
    term.cost = unpack<double>(plan);
    plan.remove_prefix(5 * sizeof(double));
  }
  return terms;
}

std::size_t next_number(std::string_view& message_pack) {
  message_pack.remove_prefix(1);
  const std::size_t high = unpack<std::uint8_t>(message_pack);
  return (high * 256) + unpack<std::uint8_t>(message_pack);
}

/// Each job's charges, as the numbers of a term and a key.
std::vector<std::vector<std::pair<std::size_t, std::size_t>>> read_jobs(std::string_view groups) {
  std::vector<std::vector<std::pair<std::size_t, std::size_t>>> jobs;
  // A single script is sent none.
  if (groups.empty()) return {{{1, 1}}};
  next_number(groups);
  while (!groups.empty()) {
    if (const std::size_t size = next_number(groups); size > 0) {
      for (auto& charge : jobs.emplace_back(size))
        charge = {next_number(groups), next_number(groups)};
      continue;
    }
    const std::size_t term = next_number(groups);
    const std::size_t first = next_number(groups);
    const std::size_t last = next_number(groups);
    const std::size_t times = next_number(groups);
    for (std::size_t key = first; key <= last; ++key) jobs.insert(jobs.end(), times, {{term, key}});
  }
  return jobs;
}

}  // namespace

std::unique_ptr<Timer> VirtualTime::make_timer() { return std::make_unique<VirtualTimer>(*this); }

void VirtualTime::run_for(Micros duration) {
  const Instant end = now_ + duration;
  while (!tasks_.empty() && tasks_.begin()->first <= end) {
    const auto next = tasks_.extract(tasks_.begin());
    clock->advance(std::chrono::floor<Micros>(next.key() - std::exchange(now_, next.key())));
    next.mapped()();
  }
  clock->advance(std::chrono::floor<Micros>(end - std::exchange(now_, end)));
}

struct SimulatedRedis::Connection {
  int client;
  int node;
  /// Null once the client has closed it or been told of its loss.
  redis::Link::Listener* listener;
  Micros latency;
  bool is_cut = false;
  bool is_black_hole = false;
  bool asking = false;
  /// Replies keep their order.
  Instant last_reply_at{};
};

class SimulatedRedis::SimulatedLink final : public redis::Link {
 public:
  SimulatedLink(SimulatedRedis& servers, std::shared_ptr<Connection> connection)
      : servers_(servers), connection_(std::move(connection)) {}
  ~SimulatedLink() override { connection_->listener = nullptr; }

  void send(std::string_view command) override {
    redis::ReplyReader reader;
    reader.feed(command);
    std::vector<std::string> words;
    for (Reply& word : reader.next().value_or(Reply{}).items) words.push_back(std::move(word.text));
    servers_.time_.after(connection_->latency, [&servers = servers_, to = connection_, words] {
      servers.deliver(to, words);
    });
  }

 private:
  SimulatedRedis& servers_;
  std::shared_ptr<Connection> connection_;
};

SimulatedRedis::SimulatedRedis(VirtualTime& time, std::mt19937& random, Layout layout,
                               RedisServer* engine)
    : time_(time), random_(random), layout_(layout), engine_(engine) {
  if (is_cluster()) {
    for (Region& region : regions_) region.owner = pick(0, 2);
  }
}

SimulatedRedis::~SimulatedRedis() = default;

std::unique_ptr<redis::Link> SimulatedRedis::dial(const HostPort& address,
                                                  redis::Link::Listener& listener) {
  return dial_as(0, address, listener);
}

class SimulatedRedis::ClientDialer final : public redis::Dialer {
 public:
  ClientDialer(SimulatedRedis& servers, int client) : servers_(servers), client_(client) {}
  std::unique_ptr<redis::Link> dial(const HostPort& address,
                                    redis::Link::Listener& listener) override {
    return servers_.dial_as(client_, address, listener);
  }

 private:
  SimulatedRedis& servers_;
  int client_;
};

std::shared_ptr<redis::Dialer> SimulatedRedis::dialer_for(int client) {
  return std::make_shared<ClientDialer>(*this, client);
}

std::unique_ptr<redis::Link> SimulatedRedis::dial_as(int client, const HostPort& address,
                                                     redis::Link::Listener& listener) {
  std::erase_if(connections_, [](const auto& each) { return each->listener == nullptr; });
  const Connection connection{client, address.host.back() - '0', &listener, Micros(pick(50, 3000))};
  return std::make_unique<SimulatedLink>(
      *this, connections_.emplace_back(std::make_shared<Connection>(connection)));
}

// A command that was sent runs even if the client has given up since, as it may in real life.
void SimulatedRedis::deliver(const std::shared_ptr<Connection>& connection,
                             const std::vector<std::string>& words) {
  Node& node = nodes_.at(connection->node);
  if (cut_off_until_[connection->client] > time_.now()) connection->is_black_hole = true;
  if (connection->is_black_hole) return;
  if (connection->is_cut || node.crashes > 0) return cut(connection);
  if (node.frozen_until > time_.now()) {
    return time_.after(std::chrono::ceil<Micros>(node.frozen_until - time_.now()),
                       [this, connection, words] { deliver(connection, words); });
  }
  Reply reply = execute(*connection, words);
  if (words[0].starts_with("EVAL") && std::exchange(node.loses_next_reply, false)) {
    has_lost_a_reply = true;
    return cut(connection);
  }
  answer(connection, std::move(reply));
}

void SimulatedRedis::answer(const std::shared_ptr<Connection>& connection, Reply reply) {
  const Micros slowness =
      milliseconds(nodes_.at(connection->node).slowdowns > 0 ? pick(150, 350) : 0);
  connection->last_reply_at =
      std::max(connection->last_reply_at, time_.now() + connection->latency + slowness);
  time_.after(std::chrono::ceil<Micros>(connection->last_reply_at - time_.now()),
              [this, connection, reply = std::move(reply)] {
                if (connection->listener == nullptr && redis::Batch::has_run(reply))
                  has_lost_a_reply = true;
                if (connection->listener != nullptr) connection->listener->on_progress();
                if (connection->listener != nullptr) connection->listener->on_reply(reply);
              });
}

void SimulatedRedis::cut(const std::shared_ptr<Connection>& connection) {
  connection->is_cut = true;
  time_.after(connection->latency, [connection] {
    if (auto* listener = std::exchange(connection->listener, nullptr)) listener->on_lost({"cut"});
  });
}

Reply SimulatedRedis::execute(Connection& connection, const std::vector<std::string>& words) {
  Node& node = nodes_.at(connection.node);
  const bool asking = std::exchange(connection.asking, words[0] == "ASKING");
  if (words[0] == "SENTINEL") return array({bulk(address_of(primary_).host), bulk("6379")});
  if (words[0] == "CLUSTER") return layout_ == Layout::cluster ? slot_map() : error("NOPERM no");
  if (!words[0].starts_with("EVAL")) return bulk("OK");

  const std::vector keys(words.begin() + 3, words.begin() + 3 + std::stoi(words[2]));
  if (auto why = misplaced(connection.node, asking, keys); !why.empty()) return error(why);
  if (words[0] == "EVALSHA" &&
      (std::exchange(node.misses_script_once, false) || !node.scripts.contains(words[1]))) {
    return error("NOSCRIPT none");
  }
  if (node.refusals > 0) return error("OOM command not allowed");
  if (layout_ == Layout::sentinel && connection.node != primary_) return error("READONLY replica");
  if (words[1] == redis::batch_script().text) node.scripts.insert(redis::batch_script().sha1);
  for (const StateKind& kind : state_kinds) {
    const redis::ScriptSource& single = redis::single_script(kind.algorithm);
    if (words[1] == single.text) node.scripts.insert(single.sha1);
  }
  return run_script(words, keys);
}

Reply SimulatedRedis::run_script(const std::vector<std::string>& words,
                                 const std::vector<std::string>& keys) {
  // The probe, and the test for one keyspace.
  if (keys[0].find("probe:") != std::string::npos) return integer(1);
  if (engine_ != nullptr) return run_in_engine(words, keys);
  if (words[1] == redis::heartbeat_script) return array({integer(1), integer(redis_time)});
  const std::size_t plan = 3 + keys.size();
  return run_batch(keys, words[plan], plan + 1 < words.size() ? words.back() : "");
}

Reply SimulatedRedis::run_in_engine(std::vector<std::string> words,
                                    const std::vector<std::string>& keys) {
  const std::int64_t now = time_.clock->now().time_since_epoch().count();
  if (words[1] == redis::heartbeat_script) {
    words.back() = std::to_string(now);
  } else {
    // The engine's keys expire in real time, so they linger for an hour.
    std::string times;
    pack(times, static_cast<double>(now), 3600e6);
    words[3 + keys.size()].replace(0, times.size(), times);
  }
  for (const std::string& key : keys) {
    Region& region = regions_.at(slot_of_key(key) / slots_per_region);
    if (counters_.try_emplace(key).second && region.moving_to >= 0) region.moved.insert(key);
  }
  return engine_->call(words);
}

Reply SimulatedRedis::slot_map() const {
  std::vector<Reply> ranges;
  for (int first = 0; const Region& region : regions_) {
    const Reply owner = array({bulk(address_of(region.owner).host), integer(6379)});
    const Reply replica = array({bulk(address_of(node_count - 1).host), integer(6379)});
    ranges.push_back(
        array({integer(first), integer(first + slots_per_region - 1), owner, replica}));
    first += slots_per_region;
  }
  return array(ranges);
}

/// Redis Cluster's rules for where a call may run. Empty if it may run here.
std::string SimulatedRedis::misplaced(int node, bool asking,
                                      const std::vector<std::string>& keys) const {
  if (layout_ == Layout::single || layout_ == Layout::sentinel) return "";
  const int slot = slot_of_key(keys[0]);
  if (std::ranges::count(keys, slot, slot_of_key) < std::ssize(keys)) return "CROSSSLOT no";
  const Region& region = regions_.at(slot / slots_per_region);
  const auto here = std::ranges::count_if(keys, [&](const std::string& key) {
    return counters_.contains(key) && region.moved.contains(key) == (node == region.moving_to);
  });
  const bool all_here = here == std::ssize(keys);
  if (node == region.owner) {
    if (region.moving_to < 0 || all_here) return "";
    return here > 0 ? "TRYAGAIN"
                    : fmt::format("ASK {} {}", slot, address_of(region.moving_to).text());
  }
  if (node == region.moving_to && asking) return keys.size() == 1 || all_here ? "" : "TRYAGAIN";
  return fmt::format("MOVED {} {}", slot, address_of(region.owner).text());
}

Reply SimulatedRedis::run_batch(const std::vector<std::string>& keys, std::string_view plan,
                                std::string_view jobs) {
  std::string found;
  for (const std::string& key : keys) {
    pack(found, redis::tag_of(Algorithm::fixed_window), 1e12, used_at(key), 0.0, std::uint16_t{0});
  }
  const std::vector<Term> terms = read_terms(plan);
  std::string reply = "ran:";
  pack(reply, static_cast<double>(redis_time));
  for (const auto& charges : read_jobs(jobs)) {
    const bool fits = std::ranges::all_of(charges, [&](const auto& charge) {
      const Term& term = terms.at(charge.first - 1);
      return term.undoes || used_at(keys.at(charge.second - 1)) + term.cost <= term.ceiling;
    });
    pack(reply, fits);
    for (const auto& [term_number, key_number] : charges) {
      const Term& term = terms.at(term_number - 1);
      if (term.writes && !term.writes_back)
        record(keys.at(key_number - 1), term.cost, term.undoes, fits);
    }
  }
  return bulk(reply + found);
}

double SimulatedRedis::used_at(const std::string& key) const {
  return counters_.contains(key) ? counters_.at(key) : 0;
}

void SimulatedRedis::record(const std::string& key, double cost, bool undoes, bool fits) {
  Runs& so_far = runs[{static_cast<std::int64_t>(cost), key}];
  if (!undoes) ++so_far.attempts;
  if (!fits) return;
  ++(undoes ? so_far.given_back : so_far.taken);
  Region& region = regions_.at(slot_of_key(key) / slots_per_region);
  if (!counters_.contains(key) && region.moving_to >= 0) region.moved.insert(key);
  counters_[key] += undoes ? -cost : cost;
}

void SimulatedRedis::inject_outage() {
  inject_outage(static_cast<Outage>(pick(0, 3)), milliseconds(pick(1, 900)));
}

void SimulatedRedis::inject_outage(Outage kind, Millis length) {
  const int index = is_cluster() ? pick(0, node_count - 1) : primary_;
  Node& node = nodes_.at(index);
  switch (kind) {
    case Outage::frozen:
      node.frozen_until = std::max(node.frozen_until, time_.now() + length);
      return;
    case Outage::full:
      ++node.refusals;
      return time_.after(length, [&node] { --node.refusals; });
    case Outage::lost_reply:
      node.loses_next_reply = true;
      return time_.after(length, [&node] { node.loses_next_reply = false; });
    case Outage::slow:
      ++node.slowdowns;
      return time_.after(length, [&node] { --node.slowdowns; });
    case Outage::crashed:
      ++node.crashes;
      node.scripts.clear();
      for (const auto& connection : connections_) {
        if (connection->node == index) cut(connection);
      }
      time_.after(length, [&node] { --node.crashes; });
  }
  if (pick(0, 1) == 1) time_.after(milliseconds(pick(1, 600)), [this, index] { fail_over(index); });
}

void SimulatedRedis::fail_over(int node) {
  // The last node is the Sentinel.
  if (layout_ == Layout::sentinel && node == primary_) primary_ = (primary_ + 1) % (node_count - 1);
  for (Region& region : regions_) {
    if (is_cluster() && region.owner == node && region.moving_to < 0)
      region.owner = (node + 1) % node_count;
  }
}

void SimulatedRedis::cut_off(int client, Millis length) {
  cut_off_until_[client] = std::max(cut_off_until_[client], time_.now() + length);
}

void SimulatedRedis::inject_harmless_change() {
  if (is_cluster() && pick(0, 3) > 0) return migrate(regions_.at(pick(0, 7)));
  nodes_.at(is_cluster() ? pick(0, node_count - 1) : primary_).scripts.clear();
}

void SimulatedRedis::migrate(Region& region) {
  if (region.moving_to >= 0) return;
  region.moving_to = (region.owner + pick(1, node_count - 1)) % node_count;
  const int length = pick(1, 900);
  for (const auto& [key, used] : counters_) {
    time_.after(milliseconds(pick(0, length - 1)),
                [&region, name = key] { region.moved.insert(name); });
  }
  time_.after(milliseconds(length), [&region] { region = {region.moving_to}; });
}

}  // namespace ratewell::test
