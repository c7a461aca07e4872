#pragma once

#include <list>
#include <memory>
#include <utility>

#include "io/event_loop.hpp"
#include "limiter/engine.hpp"
#include "server/decision_counts.hpp"
#include "server/notices.hpp"

namespace ratewell {

/// One event loop's share of the server, which every protocol on that loop calls.
class Worker {
 public:
  Worker(EventLoop& loop, Engine engine, DecisionCounts& counts, Notices& notices)
      : loop_(loop), engine_(std::move(engine)), counts_(counts), notices_(notices) {}

  [[nodiscard]] const RuleSet& rules() const { return engine_.rules(); }
  /// Thread-safe.
  void set_rules(const Rules& rules) {
    loop_.post([this, rules] { engine_.set_rules(rules); });
  }

  /// Calls `done(const Decision&)` once, and counts the decision.
  template <class Done>
  void decide(Operation operation, const Request& request, Done done) {
    engine_.submit(
        operation, request,
        [this, operation, start = loop_.now(), done = std::move(done)](const Decision& decision) {
          counts_.add(operation, decision, std::chrono::ceil<Micros>(loop_.now() - start));
          for (const SkippedLimit& skipped : decision.skipped) notices_.note_skip(skipped);
          done(decision);
        });
  }

  /// Counts a request that never got as far as `decide`.
  void count_unreadable(const Failed& failure) { counts_.add(Operation::check, {failure}, {}); }

  /// Runs the task after a delay, without holding the thread.
  void hold(Millis delay, Task task) {
    const auto timer = held_.insert(held_.end(), loop_.make_timer());
    (*timer)->set(delay, [this, timer, task = std::move(task)] {
      held_.erase(timer);
      task();
    });
  }

 private:
  EventLoop& loop_;
  Engine engine_;
  DecisionCounts& counts_;
  Notices& notices_;
  std::list<std::unique_ptr<Timer>> held_;
};

}  // namespace ratewell
