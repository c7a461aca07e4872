#pragma once

#include <list>
#include <memory>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "io/event_loop.hpp"
#include "limiter/decide.hpp"
#include "limiter/store_factory.hpp"
#include "rules/native/resolve.hpp"
#include "server/dashboard/top_subjects.hpp"
#include "server/metrics/cdn_detector.hpp"
#include "server/metrics/decision_counts.hpp"
#include "server/metrics/decision_log.hpp"
#include "server/metrics/notices.hpp"
#include "server/reload/rule_book.hpp"

namespace ratewell {

/// One event loop's share of the server, which every protocol on that loop calls.
class Worker {
 public:
  Worker(EventLoop& loop, const std::shared_ptr<const RuleBook>& rules, const StoreFactory& stores,
         std::shared_ptr<Store> store, DecisionCounts& counts, TopSubjects* subjects,
         DecisionLog* decision_log, Notices& notices)
      : loop_(loop),
        rules_(with_own_refcount(rules)),
        digester_(stores.digester()),
        overrides_(stores.overrides()),
        store_(std::move(store)),
        counts_(counts),
        subjects_(subjects),
        decision_log_(decision_log),
        notices_(notices) {}

  [[nodiscard]] Scheduler& scheduler() const { return loop_; }
  [[nodiscard]] const Digester& digester() const { return digester_; }
  [[nodiscard]] const OverrideTable& overrides() const { return overrides_; }
  [[nodiscard]] const RuleSet& rules() const { return *rules_->native.parsed(); }
  [[nodiscard]] const envoy::Config& envoy_config() const { return rules_->envoy; }
  /// Thread-safe. Calls under way keep the rules that they started with.
  void set_rules(const std::shared_ptr<const RuleBook>& rules) {
    loop_.post([this, rules] { rules_ = with_own_refcount(rules); });
  }

  void note_unknown_domain() {
    if (loop_.now() < domain_warning_due_) return;
    domain_warning_due_ = loop_.now() + std::chrono::minutes(1);
    notices_.warn(
        "Envoy asked about a domain that no file of --envoy-config has, so nothing limits it; "
        "check the filter's 'domain'");
  }

  CdnDetector& cdn_detector() { return cdn_detector_; }
  [[nodiscard]] bool has_decision_log() const { return decision_log_ != nullptr; }

  /// For a request whose `header(name)` gives the value, or nothing.
  template <class WithHeaders>
  [[nodiscard]] MaybeTrace trace_of(const WithHeaders& request) const {
    if (decision_log_ == nullptr) return nullptr;
    return trace_from(request.header("x-request-id").value_or(""),
                      request.header("traceparent").value_or(""));
  }

  // These call `done` once, and count the decision.

  template <class Done>
  void decide(Operation operation, const Request& request, MaybeTrace trace, Done done) {
    decide_plan(
        operation,
        [&](Plan& plan) {
          return resolve(rules(), digester(), operation, request, plan, &overrides_);
        },
        [done = std::move(done)](const Decision& decision, const Plan& /*plan*/) {
          done(decision);
        },
        std::move(trace));
  }

  /// For a front end with rules of its own. `done` is also given the plan.
  template <class Base = Call, class MakePlan, class Done>
  void decide_plan(Operation operation, const MakePlan& make_plan, Done done,
                   MaybeTrace trace = nullptr, Instant deadline = Instant::max()) {
    decide_async<Base>(*store_, {operation, rules_, deadline}, make_plan,
                       [this, operation, start = loop_.now(), trace = std::move(trace),
                        done = std::move(done)](const Decision& decision, const Plan& plan) {
                         count(operation, decision, plan, start);
                         if (decision_log_ != nullptr && checks(operation))
                           decision_log_->add(decision, plan, rules(), trace.get());
                         done(decision, plan);
                       });
  }

  /// Counts a request that never got as far as `decide`.
  void count_unreadable(const Failed& failure) { counts_.add(Operation::check, {failure}, {}); }

  /// Gives a reply after a leaky bucket's delay, without holding the thread.
  template <class Give>
  void hold(Millis delay, Give give) {
    if (delay == Millis::zero()) return give();
    const auto timer = held_.insert(held_.end(), loop_.make_timer());
    (*timer)->set(delay, [this, timer, give = std::move(give)]() mutable {
      held_.erase(timer);
      give();
    });
  }

 private:
  void count(Operation operation, const Decision& decision, const Plan& plan, Instant start) {
    counts_.add(operation, decision, std::chrono::ceil<Micros>(loop_.now() - start),
                plan.callers_name.empty() ? std::nullopt : std::optional(callers_limit));
    if (subjects_ != nullptr) subjects_->add(operation, decision, plan, rules(), start);
    for (const PlannedCharge& planned : plan.charges) {
      if (planned.has_locked_out) counts_.add_lockout(planned.charge.name);
    }
    for (const SkippedLimit& skipped : decision.skipped) {
      if (skipped.is_exempt) continue;
      // The notices have one lock for all loops.
      if (skipped.missing == missing_reservation) {
        if (checks(operation)) note_skipped_slots(skipped.name, start);
      } else if (!skipped.error.empty() || skips_noted_.insert(skipped.name).second) {
        notices_.note_skip(skipped);
      }
    }
  }

  void note_skipped_slots(const std::string& limit, Instant now) {
    Instant& due_at = slot_warnings_due_[limit];
    if (now < due_at) return;
    due_at = now + std::chrono::minutes(1);
    notices_.note_skipped_slots(limit);
  }

  /// Every call copies the pointer, and a shared reference count would be contended.
  static std::shared_ptr<const RuleBook> with_own_refcount(std::shared_ptr<const RuleBook> rules) {
    const RuleBook* book = rules.get();
    return {std::make_shared<decltype(rules)>(std::move(rules)), book};
  }

  EventLoop& loop_;
  std::shared_ptr<const RuleBook> rules_;
  const Digester& digester_;
  const OverrideTable& overrides_;
  std::shared_ptr<Store> store_;
  DecisionCounts& counts_;
  /// Null with no dashboard.
  TopSubjects* subjects_;
  /// Null if there is none.
  DecisionLog* decision_log_;
  Notices& notices_;
  CdnDetector cdn_detector_;
  absl::flat_hash_set<std::string> skips_noted_;
  absl::flat_hash_map<std::string, Instant> slot_warnings_due_;
  Instant domain_warning_due_{};
  std::list<std::unique_ptr<Timer>> held_;
};

}  // namespace ratewell
