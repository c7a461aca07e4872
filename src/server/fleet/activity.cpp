#include "server/fleet/activity.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <boost/json.hpp>

#include "wire/json_fields.hpp"

namespace ratewell {
namespace {

constexpr std::size_t most_limits_reported = 200;

template <class Counts, class Names>
boost::json::object named(const Counts& counts, const Names& names) {
  boost::json::object json;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (counts.at(i) > 0) json[names.at(i)] = counts.at(i);
  }
  return json;
}

template <class Counts, class Names>
void read_named(Counts& counts, const Names& names, const boost::json::value& json) {
  for (std::size_t i = 0; i < names.size(); ++i) counts.at(i) = number_in(json, names.at(i));
}

template <class Counts, class Operator>
void combine_into(Counts& counts, const Counts& other, Operator combine) {
  std::ranges::transform(counts, other, counts.begin(), combine);
}

}  // namespace

Activity Activity::of(const DecisionCounts::Totals& totals) {
  const auto [allowed, denied, unjudged] = totals.requests;
  Activity activity{{allowed, denied, unjudged, totals.blocked,
                     std::reduce(totals.failures.begin(), totals.failures.end())}};
  for (const auto& [name, outcomes] : totals.limits) {
    const auto sum = [&](std::size_t outcome) {
      return outcomes.at(outcome)[0] + outcomes.at(outcome)[1];
    };
    const auto count_in = [&](const auto& counts) {
      return counts.contains(name) ? counts.at(name) : 0;
    };
    activity.limits[name] = {sum(0),
                             sum(1),
                             sum(2),
                             sum(3),
                             sum(4),
                             count_in(totals.missing),
                             count_in(totals.lockouts)};
  }
  return activity;
}

Activity Activity::from_json(const boost::json::value& json) {
  Activity activity;
  read_named(activity.requests, request_series, field_in(json, "requests"));
  for (const auto& [name, counts] : object_in(json, "limits"))
    read_named(activity.limits[name], limit_series, counts);
  return activity;
}

boost::json::object Activity::to_json() const {
  boost::json::object json;
  if (requests != decltype(requests){}) json["requests"] = named(requests, request_series);
  boost::json::object by_limit;
  for (const auto& [name, counts] : limits) by_limit[name] = named(counts, limit_series);
  if (!by_limit.empty()) json["limits"] = std::move(by_limit);
  return json;
}

Activity& Activity::operator+=(const Activity& more) {
  combine_into(requests, more.requests, std::plus());
  for (const auto& [name, counts] : more.limits) combine_into(limits[name], counts, std::plus());
  return *this;
}

Activity Activity::since(const Activity& earlier) const {
  Activity change{requests};
  combine_into(change.requests, earlier.requests, std::minus());
  std::vector<std::pair<std::string, decltype(limits)::mapped_type>> changed;
  for (auto [name, counts] : limits) {
    if (const auto before = earlier.limits.find(name); before != earlier.limits.end())
      combine_into(counts, before->second, std::minus());
    if (counts != decltype(counts){}) changed.emplace_back(name, counts);
  }
  std::ranges::sort(changed, std::greater(), [](const auto& entry) {
    return std::reduce(entry.second.begin(), entry.second.end());
  });
  changed.resize(std::min(changed.size(), most_limits_reported));
  change.limits = {changed.begin(), changed.end()};
  return change;
}

}  // namespace ratewell
