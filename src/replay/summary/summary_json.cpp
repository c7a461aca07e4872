#include <absl/strings/str_replace.h>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "pages/pages.hpp"
#include "replay/formats/log_time.hpp"
#include "replay/summary/summary.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell::replay {
namespace {

namespace json = boost::json;

json::object json_of(const Traffic& traffic) {
  json::array allowed;
  json::array denied;
  for (const Outcomes& step : traffic.steps) {
    allowed.push_back(step.allowed);
    denied.push_back(step.denied);
  }
  return {{"start", rfc_3339(traffic.start)},
          {"step_s", traffic.step.count()},
          {"allowed", allowed},
          {"denied", denied}};
}

json::object json_of(const Peaks& peaks) {
  json::array ranges;
  for (const auto& [least, most, subjects] : peaks.ranges) {
    ranges.push_back({{"from", least}, {"to", most}, {"subjects", subjects}});
  }
  return {{"p99", peaks.for_99},
          {"p99_9", peaks.for_99_9},
          {"max", peaks.for_all},
          {"distribution", ranges}};
}

json::value text_or_null(const std::string& text) {
  return text.empty() ? json::value() : json::value(text);
}

json::object json_of(const LimitSummary& limit) {
  json::array denied_most;
  for (const auto& [subject, denied] : limit.denied_most) {
    denied_most.push_back({{"subject", subject}, {"denied", denied}});
  }
  return {{"name", limit.name},
          {"rule", limit.rule},
          {"clauses", json::array(limit.clauses.begin(), limit.clauses.end())},
          {"shadow", limit.is_shadow},
          {"n", limit.quota.count},
          {"period", text_or_null(limit.quota.is_concurrent() ? "" : describe_period(limit.quota))},
          {"burst", limit.quota.is_bucket() ? json::value(limit.quota.capacity) : json::value()},
          {"matched", limit.requests.total()},
          {"denied", limit.requests.denied},
          {"denied_for_lack", limit.denied_for_lack},
          {"lacked", text_or_null(limit.lacked)},
          {"overridden", limit.overridden},
          {"not_judged", limit.not_judged},
          {"missing", text_or_null(limit.missing)},
          {"judged_without", json::array(limit.judged_without.begin(), limit.judged_without.end())},
          {"subjects_seen", limit.subjects_seen},
          {"subjects_affected", limit.subjects_affected},
          {"estimated", limit.is_estimated},
          {"peak_use", json_of(limit.peaks)},
          {"denied_most", denied_most},
          {"traffic", json_of(limit.traffic)}};
}

}  // namespace

std::string to_json(const Summary& summary) {
  const LineCounts& lines = summary.lines;
  json::array limits;
  for (const LimitSummary& limit : summary.limits) limits.push_back(json_of(limit));
  return json::serialize(
      json::object{{"lines",
                    {{"read", lines.read},
                     {"formats", json::object(lines.formats.begin(), lines.formats.end())},
                     {"unreadable", lines.unreadable},
                     {"examples", json::array(lines.examples.begin(), lines.examples.end())},
                     {"cut_short", json::array(lines.cut_short.begin(), lines.cut_short.end())},
                     {"stragglers", lines.stragglers},
                     {"without_forwarded_for", lines.without_forwarded_for},
                     {"unused_forwarded_for", lines.unused_forwarded_for}}},
                   {"from", rfc_3339(summary.from)},
                   {"to", rfc_3339(summary.to)},
                   {"requests", summary.requests.total()},
                   {"denied", summary.requests.denied},
                   {"shadow_denied", summary.shadow_denied},
                   {"traffic", json_of(summary.traffic)},
                   {"limits", limits}});
}

std::string to_html(const Summary& summary) {
  // With no '<' in it, nothing can end the element that holds the data.
  const std::string data = absl::StrReplaceAll(to_json(summary), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(for_abseil(pages::report), {{"{{summary}}", data}});
}

}  // namespace ratewell::replay
