#include "server/metrics/decision_log.hpp"

#include <absl/time/clock.h>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "rules/subject_label.hpp"

namespace ratewell {
namespace {

std::string time_now() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
}

boost::json::object line_for(const Block& block) {
  return {{"time", time_now()},
          {"limit",
           block.by->limit.empty() ? boost::json::value() : boost::json::value(block.by->limit)},
          {"reason", "blocked"},
          {"subject", block.by->whom.label},
          {"override", text_of(block.by->id)},
          {"retry_after_ms",
           block.wait ? boost::json::value(block.wait->count()) : boost::json::value()}};
}

std::string_view reason_of(const LimitDecision& limit) {
  if (!limit.missing.empty()) return "missing";
  if (limit.reason == Reason::lockout) return "lockout";
  if (limit.reason == Reason::too_many_reservations) return "too_many_reservations";
  return limit.concurrent ? "concurrency" : "rate";
}

boost::json::object line_for(const LimitDecision& limit, const PlannedCharge& planned,
                             const RuleSet& rules) {
  boost::json::object line{
      {"time", time_now()}, {"limit", limit.name}, {"reason", reason_of(limit)}};
  if (limit.missing.empty()) {
    line["subject"] =
        label_of(planned.subject, planned.charge.subject, planned.charge.limit, rules);
  } else {
    line["missing"] = limit.missing;
  }
  const auto wait = limit.retry_after();
  line["retry_after_ms"] = wait ? boost::json::value(wait->count()) : nullptr;
  if (limit.shadow) line["shadow"] = true;
  if (planned.has_locked_out) line["starts_lockout"] = true;
  return line;
}

}  // namespace

void DecisionLog::add(const Decision& decision, const Plan& plan, const RuleSet& rules,
                      const Trace* trace) {
  const auto write = [&](const auto& make_line) {
    if (!is_within_rate()) {
      ++dropped_;
      return;
    }
    boost::json::object line = make_line();
    if (decision.degraded) line["degraded"] = true;
    if (trace != nullptr && !trace->request_id.empty())
      line["request_id"] = printable(trace->request_id);
    if (trace != nullptr && !trace->trace_id.empty()) line["trace_id"] = trace->trace_id;
    sink_.add(boost::json::serialize(line) + '\n');
  };
  if (decision.is_blocked) return write([&] { return line_for(plan.block); });

  const auto limits = limits_by_charge(plan, decision);
  for (std::size_t i = 0; i < limits.size(); ++i) {
    // One of Envoy's quotas that is used up denies nothing while another has room.
    const bool denies =
        limits[i] != nullptr && !limits[i]->allowed() && (limits[i]->shadow || !decision.allowed());
    if (denies) write([&] { return line_for(*limits[i], plan.charges[i], rules); });
  }
}

bool DecisionLog::is_within_rate() {
  static const Quota quota{.count = 1000, .period = std::chrono::seconds(1), .capacity = 10'000};
  const std::scoped_lock lock(mutex_);
  const Time now = clock_.now();
  if (written_.used(quota, now) >= quota.capacity) return false;
  written_.take(1, quota, now);
  return true;
}

}  // namespace ratewell
