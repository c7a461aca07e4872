#include "server/fleet/history.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <boost/json.hpp>

namespace ratewell {
namespace {

/// What happened before this machine started has a step below 0.
std::int64_t step_of(Instant instant) {
  return std::chrono::floor<std::chrono::duration<std::int64_t, std::ratio<History::step.count()>>>(
             instant)
      .time_since_epoch()
      .count();
}

boost::json::array& series_in(boost::json::value& history, std::string_view name) {
  if (history.is_null()) history.emplace_object();
  boost::json::value& series = history.as_object()[name];
  if (series.is_null()) series = boost::json::array(History::step_count, 0);
  return series.as_array();
}

}  // namespace

void History::add(const std::string& process, const Activity& activity, Instant at, Instant now) {
  Step& into = steps_[step_of(std::min(at, now))];
  into.activity += activity;
  into.checks_by_process[process] += activity.checks();
  steps_.erase(steps_.begin(), steps_.upper_bound(step_of(now) - step_count));
}

std::uint64_t History::checks_by(const std::string& process) const {
  std::uint64_t checks = 0;
  for (const auto& [number, each] : steps_) {
    if (const auto found = each.checks_by_process.find(process);
        found != each.checks_by_process.end())
      checks += found->second;
  }
  return checks;
}

void History::write_to(boost::json::object& live, Instant now) const {
  const std::int64_t first = step_of(now) - step_count + 1;
  boost::json::value requests;
  for (const std::string_view name : Activity::request_series) series_in(requests, name);
  boost::json::object limits;
  for (auto next = steps_.lower_bound(first); next != steps_.end(); ++next) {
    const std::size_t position = next->first - first;
    const Activity& activity = next->second.activity;
    for (std::size_t i = 0; i < activity.requests.size(); ++i)
      requests.at(Activity::request_series.at(i)).at(position) = activity.requests.at(i);
    for (const auto& [name, counts] : activity.limits) {
      boost::json::value& history =
          limits.emplace(name, boost::json::object()).first->value().as_object()["history"];
      for (std::size_t i = 0; i < counts.size(); ++i) {
        if (counts.at(i) > 0)
          series_in(history, Activity::limit_series.at(i)).at(position) = counts.at(i);
      }
    }
  }
  live["step_ms"] = step / Millis(1);
  live["last_step_ms"] = (now.time_since_epoch() - (step_of(now) * step)) / Millis(1);
  live["history"] = std::move(requests);
  live["limits"] = std::move(limits);
}

}  // namespace ratewell
