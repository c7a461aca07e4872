#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "limiter/backend.hpp"
#include "limiter/call.hpp"
#include "ratewell/rules.hpp"
#include "rules/resolve.hpp"

namespace ratewell {

/// Rules joined to a store: all that a front end needs. As thread-safe as that store is.
class Engine {
 public:
  Engine(const Rules& rules, const Backend& backend, std::shared_ptr<Store> store)
      : rules_(rules.parsed()), backend_(backend), store_(std::move(store)) {}

  [[nodiscard]] const Digester& digester() const { return backend_.digester(); }

  /// Calls `done(Decision)` exactly once, before returning or later on the store's thread.
  template <class Done>
  void submit(Operation operation, const Request& request, Done done) const {
    submit(resolve(*rules_, digester(), operation, request), {operation, rules_}, std::move(done));
  }
  /// The same, for a plan from another dialect of rules.
  template <class Done>
  void submit(Result<Plan> plan, Call::Setting setting, Done done) const;

  /// Sees each state that a call addressed.
  using Witness = std::function<void(const Charge&)>;
  /// Waits for the decision. Not for the store's own thread.
  Decision run(Operation operation, const Request& request, const Witness& witness = {}) const;

 private:
  std::shared_ptr<const RuleSet> rules_;
  const Backend& backend_;
  std::shared_ptr<Store> store_;
};

template <class Done>
void Engine::submit(Result<Plan> plan, Call::Setting setting, Done done) const {
  class OwnedCall final : public Call {
   public:
    explicit OwnedCall(Done&& done) : done_(std::move(done)) {}

   private:
    void deliver(Decision decision) override {
      const std::unique_ptr<OwnedCall> self(this);
      done_(std::move(decision));
    }
    Done done_;
  };
  std::make_unique<OwnedCall>(std::move(done))
      .release()
      ->start(std::move(plan), std::move(setting), *store_);
}

}  // namespace ratewell
