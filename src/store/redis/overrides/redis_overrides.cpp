#include "store/redis/overrides/redis_overrides.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ratewell::redis {
namespace {

constexpr std::chrono::milliseconds head_poll_interval(250);
/// A fetch also tells Redis's time, by which overrides end.
constexpr std::chrono::minutes clock_check_interval(1);
constexpr std::size_t lifts_remembered = 10'000;

Failed not_stored(const Failed& why) {
  return {why.cause, "the overrides could not be changed: " + why.message};
}

}  // namespace

void RedisOverrides::follow(Task on_loaded) {
  on_loaded_ = std::move(on_loaded);
  poll();
}

void RedisOverrides::put(std::vector<NewOverride> overrides, Done done) {
  context_.scheduler.post(
      [this, overrides = std::move(overrides), done = std::move(done)]() mutable {
        script_.put(overrides, [this, done = std::move(done)](Result<Answer> answer) {
          if (!answer) return done(not_stored(answer.failure()));
          if (answer->records.empty()) return done(too_many_overrides());
          changed_up_to_ = answer->up_to;
          apply(answer->now, answer->records);
          done(std::move(answer->records));
        });
      });
}

void RedisOverrides::lift(OverrideId id, Done done) {
  context_.scheduler.post([this, id, done = std::move(done)]() mutable {
    script_.lift(id, never_ends,
                 [this, id, copy = table_.find(id), done = std::move(done)](Result<Answer> answer) {
                   if (!answer) return done(not_stored(answer.failure()));
                   changed_up_to_ = answer->up_to;
                   apply(answer->now, {{.id = id, .created = answer->up_to}});
                   if (answer->records.empty() && copy) answer->records.push_back(*copy);
                   answer->records.empty() ? done(no_such_override(text_of(id)))
                                           : done(std::move(answer->records));
                 });
  });
}

void RedisOverrides::poll() {
  script_.read_head([this](Result<Head> head) {
    if (!head) return rest();
    const bool clock_is_old =
        !table_.is_empty() && context_.scheduler.now() > caught_up_at_ + clock_check_interval;
    if (*head != caught_up_with_ || clock_is_old) return fetch();
    has_loaded_ = true;
    rest();
  });
}

void RedisOverrides::fetch() {
  script_.read(read_up_to_, [this](Result<Answer> answer) {
    context_.health.set_warning(
        "unread overrides",
        answer ? std::nullopt
               : std::optional("the overrides could not be read: " + answer.failure().message));
    if (!answer) return rest();
    const bool was_at_start = read_up_to_ == Time();
    if (start_over_if_need_be(answer->head) && !was_at_start) return fetch();
    apply(answer->now, std::move(answer->records));
    read_up_to_ = answer->is_full ? answer->up_to : answer->head.last;
    answer->is_full ? fetch() : on_caught_up(answer->head);
  });
}

bool RedisOverrides::start_over_if_need_be(const Head& head) {
  const Time known_up_to = std::max(read_up_to_, read_from_start_at_);
  const bool redis_has_lost_some = head.first != first_change_ ||
                                   head.last < std::max(known_up_to, changed_up_to_) ||
                                   head.first == Time();
  if (!redis_has_lost_some && head.dropped <= known_up_to) return false;

  unconfirmed_.clear();
  for (const SharedOverride& copy : table_.list()) {
    (redis_has_lost_some || lost_.contains(copy->id) ? lost_ : unconfirmed_).insert(copy->id);
  }
  first_change_ = head.first;
  read_up_to_ = changed_up_to_ = {};
  read_from_start_at_ = head.last;
  return true;
}

void RedisOverrides::apply(Time now, std::vector<OverrideRecord> records) {
  caught_up_with_.reset();
  std::erase_if(records, [this](const OverrideRecord& record) { return holds_back(record); });
  for (const OverrideRecord& record : records) {
    unconfirmed_.erase(record.id);
    lost_.erase(record.id);
    if (record.ends == Time() && lifted_at_.insert_or_assign(record.id, record.created).second)
      lifts_in_order_.push_back(record.id);
  }
  for (; lifts_in_order_.size() > lifts_remembered; lifts_in_order_.pop_front())
    lifted_at_.erase(lifts_in_order_.front());
  if (!context_.settings.clock) table_.set_time(now);
  table_.apply(std::move(records));
}

bool RedisOverrides::holds_back(const OverrideRecord& record) {
  if (const SharedOverride copy = lost_.contains(record.id) ? table_.find(record.id) : nullptr)
    return copy->created > record.created;
  const auto lift = lifted_at_.find(record.id);
  if (lift == lifted_at_.end() || lift->second <= record.created || record.ends == Time())
    return false;
  script_.lift(record.id, record.created, [](const Result<Answer>& /*answer*/) {});
  return true;
}

void RedisOverrides::on_caught_up(const Head& head) {
  std::vector<OverrideRecord> lifted;
  for (const OverrideId id : std::exchange(unconfirmed_, {})) lifted.push_back({.id = id});
  if (!lifted.empty()) table_.apply(std::move(lifted));
  has_loaded_ = true;
  caught_up_with_ = head;
  caught_up_at_ = context_.scheduler.now();

  absl::erase_if(lost_, [this](OverrideId id) { return table_.find(id) == nullptr; });
  context_.health.set_warning(
      "lost overrides",
      lost_.empty()
          ? std::nullopt
          : std::optional<std::string>(
                "Redis has lost overrides. This server keeps its copies, but one that starts now "
                "will not have them. To store them again, run with RATEWELL_URL naming this "
                "server: ratewell overrides --json | ratewell overrides --import -"));
  rest();
}

void RedisOverrides::rest() {
  context_.health.set_warning(
      "overrides not loaded",
      has_loaded_
          ? std::nullopt
          : std::optional<std::string>("no overrides are in force here until Redis can be read"));
  timer_->set(head_poll_interval, [this] { poll(); });
  if (const Task on_loaded = std::exchange(on_loaded_, nullptr)) on_loaded();
}

}  // namespace ratewell::redis
