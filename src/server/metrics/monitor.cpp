#include "server/metrics/monitor.hpp"

#include <algorithm>
#include <functional>
#include <iterator>

#include <boost/json/value_from.hpp>
#include <fmt/format.h>

#include "rules/native/rule_set.hpp"

namespace ratewell {
namespace {

/// Writes Prometheus's text format. Label values are names of ours, which need no escaping.
class Exposition {
 public:
  void start(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("ratewell_{}", name);
    fmt::format_to(std::back_inserter(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                   type);
  }

  template <class Number>
  void sample(std::string_view labels, Number value) {
    fmt::format_to(std::back_inserter(text_), "{}{} {}\n", name_, labels, value);
  }

  template <class Number>
  void gauge(std::string_view name, std::string_view help, Number value) {
    start(name, "gauge", help);
    sample("", value);
  }

  void counters(std::string_view name, std::string_view help, std::string_view label,
                std::span<const std::string_view> kinds, std::span<const std::uint64_t> counts) {
    start(name, "counter", help);
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      sample(fmt::format(R"({{{}="{}"}})", label, kinds[i]), counts[i]);
    }
  }

  void histogram(std::string_view name, std::string_view help, const Histogram::Snapshot& data,
                 double per_unit) {
    start(name, "histogram", help);
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < data.bounds.size(); ++i) {
      count += data.counts.at(i);
      sample(
          fmt::format(R"(_bucket{{le="{}"}})", static_cast<double>(data.bounds.at(i)) / per_unit),
          count);
    }
    count += data.counts.back();
    sample(R"(_bucket{le="+Inf"})", count);
    sample("_sum", static_cast<double>(data.sum) / per_unit);
    sample("_count", count);
  }

  std::string take() && { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

void write_limit(Exposition& out, const std::string& name, const DecisionCounts::OfLimit& counts) {
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const std::string_view outcome = DecisionCounts::limit_outcomes.at(i);
    for (const bool degraded : {false, true}) {
      if (degraded && (outcome == "skipped" || outcome == "exempt")) continue;
      out.sample(
          fmt::format(R"({{limit="{}",outcome="{}",degraded="{}"}})", name, outcome, degraded),
          counts.at(i).at(degraded ? 1 : 0));
    }
  }
}

}  // namespace

DecisionCounts::Totals Monitor::totals() const {
  DecisionCounts::Totals totals;
  for (const DecisionCounts& counts : counts_) counts.add_to(totals);
  return totals;
}

TopSubjects::Rows Monitor::top_subjects(Instant now) {
  TopSubjects::Rows rows;
  for (TopSubjects& subjects : subjects_) subjects.append_to(rows, now);
  return rows;
}

void Monitor::log_reset(const IpAddress& peer, std::string_view subject,
                        const Decision& decision) const {
  for (const LimitDecision& limit : decision.limits)
    log_change(peer, fmt::format("reset {} under {}{}", subject, limit.name,
                                 decision.degraded ? ", while the store was failing" : ""));
}

std::vector<std::string> Monitor::warnings(const StoreStatus& store) const {
  std::vector<std::string> all = store.warnings;
  if (const auto problem = tls_ != nullptr ? tls_->problem() : std::nullopt)
    all.push_back(*problem);
  if (const auto warning = rules_.status().rules->native.parsed()->warning())
    all.push_back(*warning);
  std::ranges::move(notices.current(), std::back_inserter(all));
  return all;
}

boost::json::object Monitor::health(bool may_see_rules) const {
  const StoreStatus store = stores_.status();
  LiveRules::Status rules = rules_.status();
  // The cause quotes the file, which may have keys in it.
  if (rules.error && !may_see_rules) rules.error = "the rules did not reload; the log says why";
  using boost::json::value_from;
  const char* const while_serving = store.problems.empty() ? "ok" : "degraded";
  return {{"status", stop_notice.is_given() ? "stopping" : while_serving},
          {"store",
           {{"kind", stores_.is_redis() ? "redis" : "memory"},
            {"problems", value_from(store.problems)},
            {"ledger", store.ledgers},
            {"fleet", store.fleet_size}}},
          {"rules", {{"limits", rules.rules->limit_count()}, {"error", value_from(rules.error)}}},
          {"warnings", value_from(warnings(store))}};
}

std::string Monitor::metrics_text() const {
  constexpr double micros_per_second = 1e6;
  DecisionCounts::Totals totals = this->totals();
  const LiveRules::Status rules = rules_.status();
  const redis::Health& store = stores_.health();
  const StoreStatus status = stores_.status();

  Exposition out;
  out.start("decisions_total", "counter", "Checks, by limit and that limit's own verdict.");
  // Zeros let an alert see the first denial, but under thousands of rules they would be megabytes.
  const bool lists_unused = rules.rules->limit_count() <= 500;
  for (const std::string& name : rules.rules->limit_names()) {
    if (lists_unused || totals.limits.contains(name)) write_limit(out, name, totals.limits[name]);
  }
  out.start("lockouts_total", "counter", "Lockouts that this process started.");
  for (const Limit& limit : rules.rules->native.parsed()->limits()) {
    if (limit.lockout)
      out.sample(fmt::format(R"({{limit="{}"}})", limit.name), totals.lockouts[limit.name]);
  }
  out.counters("requests_total", "Checks, by their verdict. No limit applied to the unjudged.",
               "outcome", DecisionCounts::request_outcomes, totals.requests);
  out.start("blocked_total", "counter",
            "Checks that an override blocked. They count as denied too.");
  out.sample("", totals.blocked);
  out.start("overrides", "gauge", "Overrides in force.");
  const OverrideTable::Counts overrides = stores_.overrides().counts();
  for (std::size_t i = 0; i < override_actions.size(); ++i)
    out.sample(fmt::format(R"({{action="{}"}})", override_actions.at(i)),
               overrides.by_action.at(i));
  out.counters("renewals_total", "Renewals. The ignored came after their reservation's end.",
               "outcome", DecisionCounts::amendment_outcomes, totals.renewals);
  out.counters("settlements_total", "Settlements. The ignored were repeated, or came too late.",
               "outcome", DecisionCounts::amendment_outcomes, totals.settlements);
  out.counters("failures_total", "Calls that got no decision.", "cause", DecisionCounts::causes,
               totals.failures);
  out.histogram("decision_duration_seconds", "Time to a decision, without any delay.",
                totals.durations, micros_per_second);
  out.histogram("redis_call_duration_seconds", "Time for Redis to answer a script call.",
                store.call_durations.snapshot(), micros_per_second);
  out.histogram("redis_batch_size", "Requests in a script call.", store.batch_sizes.snapshot(), 1);
  out.gauge("redis_servers_down", "Redis servers that are failing.", store.problems().size());
  out.gauge("keys_held", "Subjects' states in this process.", status.states);
  out.gauge("state_bytes", "What those take of --max-memory.", status.bytes);
  out.counters("memory_full_total", "States that full memory has cost something, by what.", "step",
               memory::Pressure::step_names, status.room_made);
  out.gauge("ledger_subjects", "Subjects with uses that Redis has not heard of.", status.ledgers);
  out.gauge("fleet_size", "Processes that share the limits.", status.fleet_size);
  if (status.unsaved_for) {
    out.gauge("state_unsaved_seconds", "How much of the state a kill would lose.",
              static_cast<double>(status.unsaved_for->count()) / micros_per_second);
  }
  if (decision_log) {
    out.start("decision_log_dropped_total", "counter", "Lines that the decision log left out.");
    out.sample("", decision_log->dropped());
  }
  out.gauge("connections", "Open client connections.", connections.load());
  out.counters("rules_reloads_total", "Times that the rules file was read again.", "result",
               std::array<std::string_view, 2>{"ok", "failed"},
               std::array{rules.reloads, rules.failed_reloads});
  out.gauge("rules_stale", "1 while a bad file keeps older rules in force.", rules.error ? 1 : 0);
  out.gauge("warnings", "Warnings listed in /healthz.", warnings(status).size());
  return std::move(out).take();
}

}  // namespace ratewell
