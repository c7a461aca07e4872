#pragma once

#include <future>
#include <memory>
#include <utility>

#include "limiter/call.hpp"
#include "limiter/store_factory.hpp"
#include "ratewell/rules.hpp"
#include "rules/native/resolve.hpp"

namespace ratewell {

/// Rules joined to a store: all that a front end needs. As thread-safe as that store is.
class Engine {
 public:
  Engine(const Rules& rules, const StoreFactory& stores, std::shared_ptr<Store> store)
      : rules_(rules.parsed()),
        stores_(stores),
        store_(std::move(store)),
        is_immediate_(store_->finishes_at_once()) {}

  [[nodiscard]] const Digester& digester() const { return stores_.digester(); }

  /// Calls `done(Decision&&, const Plan&)` exactly once, before returning or later on the store's
  /// thread. The engine must last until then.
  template <class Done>
  void submit(Operation operation, const Request& request, Done done) const {
    submit([&](Plan& plan) { return resolve(*rules_, digester(), operation, request, plan); },
           {operation}, std::move(done));
  }
  /// The same, for a plan from other rules.
  template <class MakePlan, class Done>
  void submit(const MakePlan& make_plan, Call::Setting setting, Done done) const;

  /// As `submit`, but returns only after `done` has. Not for the store's own thread.
  template <class MakePlan, class Done>
  void run(const MakePlan& make_plan, Operation operation, const Done& done) const;
  [[nodiscard]] Decision run(Operation operation, const Request& request) const;

 private:
  template <class Done, bool OwnsItself>
  class ReportingCall final : public Call {
   public:
    explicit ReportingCall(Done&& done) : done_(std::move(done)) {}

   private:
    void deliver(Decision&& decision) override {
      const std::unique_ptr<ReportingCall> self(OwnsItself ? this : nullptr);
      done_(std::move(decision), plan());
    }
    Done done_;
  };

  std::shared_ptr<const RuleSet> rules_;
  const StoreFactory& stores_;
  std::shared_ptr<Store> store_;
  bool is_immediate_;
};

template <class MakePlan, class Done>
void Engine::submit(const MakePlan& make_plan, Call::Setting setting, Done done) const {
  if (is_immediate_) {
    return ReportingCall<Done, false>(std::move(done))
        .start(make_plan, std::move(setting), *store_);
  }
  std::make_unique<ReportingCall<Done, true>>(std::move(done))
      .release()
      ->start(make_plan, std::move(setting), *store_);
}

template <class MakePlan, class Done>
void Engine::run(const MakePlan& make_plan, Operation operation, const Done& done) const {
  if (is_immediate_) return submit(make_plan, {operation}, done);
  std::promise<void> promise;
  const auto finished = promise.get_future();
  submit(make_plan, {operation},
         [&done, promise = std::move(promise)](Decision&& decision, const Plan& plan) mutable {
           done(std::move(decision), plan);
           promise.set_value();
         });
  finished.wait();
}

}  // namespace ratewell
