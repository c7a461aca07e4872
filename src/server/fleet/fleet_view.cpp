#include "server/fleet/fleet_view.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "server/fleet/subject_lists.hpp"
#include "wire/json_fields.hpp"

namespace ratewell {
namespace {

constexpr std::chrono::seconds entry_interval(2);

std::string process_name(const HostPort& address) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}:{}", host.data(),
                     address.is_unix_socket() ? address.host : std::to_string(address.port));
}

boost::json::object histogram_json(const Histogram::Snapshot& durations) {
  return {{"bounds", boost::json::value_from(durations.bounds)},
          {"counts", boost::json::value_from(durations.counts)},
          {"sum", durations.sum}};
}

}  // namespace

FleetView::FleetView(Scheduler& scheduler, Monitor& monitor, const HostPort& address)
    : scheduler_(scheduler),
      monitor_(monitor),
      id_(hex_of(std::array{std::random_device()(), std::random_device()()})),
      name_(process_name(address)),
      next_tick_(scheduler.now()) {
  if (redis::Messenger* messenger = monitor.stores().messenger()) bulletin_.emplace(*messenger);
  scheduler.post([this] {
    ticker_ = scheduler_.make_timer();
    tick();
  });
}

void FleetView::describe(Described done) {
  scheduler_.post([this, done = std::move(done)]() mutable {
    waiting_.push_back(std::move(done));
    if (!bulletin_) return answer_all(/*is_partial=*/false);
    if (waiting_.size() > 1) return;
    bulletin_->read([this](const redis::Bulletin::News* news) {
      if (news != nullptr) peers_.take_in(*news, history_, scheduler_.now());
      if (news == nullptr || news->is_all) answer_all(/*is_partial=*/news == nullptr);
    });
  });
}

void FleetView::say_goodbye() {
  scheduler_.post([this] {
    ticker_.reset();
    if (!bulletin_) return;
    const Instant now = scheduler_.now();
    collect(now);
    queue_entry(now);
    unsent_.back().entry["has_stopped"] = true;
    publish(now);
  });
}

void FleetView::tick() {
  const Instant now = scheduler_.now();
  // On a fixed beat, so that each step of the history gets as many entries.
  next_tick_ = std::max(next_tick_, now - entry_interval) + entry_interval;
  ticker_->set(std::chrono::ceil<Micros>(next_tick_ - now), [this] { tick(); });
  collect(now);
  if (!bulletin_) return;
  queue_entry(now);
  if (!is_publishing_) publish(now);
}

void FleetView::collect(Instant now) {
  Activity totals = Activity::of(monitor_.totals());
  const Activity change = totals.since(collected_);
  collected_ = std::move(totals);
  history_.add(id_, change, now, now);
  if (bulletin_) unqueued_ += change;
}

void FleetView::queue_entry(Instant now) {
  boost::json::object entry = std::exchange(unqueued_, {}).to_json();
  entry.insert({{"id", id_},
                {"number", ++last_number_},
                {"name", name_},
                {"rules", monitor_.rules().rules->version()},
                {"uptime_ms", (now - monitor_.started) / Millis(1)}});
  unsent_.push_back({std::move(entry), now});
  while (unsent_.front().at + History::length < now) unsent_.pop_front();
}

void FleetView::publish(Instant now) {
  if (!bulletin_) return;
  std::vector<std::string> entries;
  for (auto& [entry, at] : unsent_) {
    if (at < now) entry["age_ms"] = (now - at) / Millis(1);
    entries.push_back(boost::json::serialize(entry));
  }
  const auto rules = monitor_.rules().rules;
  boost::json::object report = own_standing();
  report["subjects"] = lists_to_share(monitor_.top_subjects(now), *rules->native.parsed(),
                                      monitor_.stores().overrides(), now);
  const bool has_news = !report["subjects"].as_object().empty() ||
                        !report["problems"].as_array().empty() ||
                        !report["warnings"].as_array().empty();
  report["number"] = last_number_;

  is_publishing_ = true;
  bulletin_->write(std::move(entries), has_news ? boost::json::serialize(report) : "",
                   [this, now](bool has_arrived) {
                     is_publishing_ = false;
                     if (has_arrived)
                       std::erase_if(unsent_, [now](const Unsent& each) { return each.at <= now; });
                   });
}

boost::json::object FleetView::own_standing() const {
  const boost::json::value health = monitor_.health(/*may_see_rules=*/false);
  boost::json::array warnings = array_in(health, "warnings");
  if (const auto& error = health.at("rules").at("error"); !error.is_null())
    warnings.push_back(error);
  return {{"id", id_},
          {"status", health.at("status")},
          {"problems", health.at("store").at("problems")},
          {"warnings", warnings}};
}

void FleetView::answer_all(bool is_partial) {
  const Instant now = scheduler_.now();
  collect(now);
  const auto rules = monitor_.rules().rules;
  const StoreFactory& stores = monitor_.stores();

  boost::json::object own = own_standing();
  own.insert({{"name", name_},
              {"is_this", true},
              {"state", "up"},
              {"silent_ms", 0},
              {"uptime_ms", (now - monitor_.started) / Millis(1)},
              {"rules_version", rules->version()},
              {"checks", history_.checks_by(id_)}});
  boost::json::array processes(1, own);
  peers_.append_to(processes, history_, now);

  boost::json::object live{
      {"health", monitor_.health(/*may_see_rules=*/true)},
      {"rules_version", rules->version()},
      {"processes", std::move(processes)},
      {"is_partial", is_partial},
      {"store_us", histogram_json(stores.is_redis() ? stores.health().call_durations.snapshot()
                                                    : monitor_.totals().durations)},
      {"overrides", stores.overrides().counts().total}};
  history_.write_to(live, now);
  write_lists(live["limits"].as_object(), monitor_.top_subjects(now), peers_.subject_lists(),
              *rules->native.parsed(), stores.overrides(), now);
  const std::string json = boost::json::serialize(live);
  for (const Described& done : std::exchange(waiting_, {})) done(json);
}

}  // namespace ratewell
