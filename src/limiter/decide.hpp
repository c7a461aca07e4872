#pragma once

#include <future>
#include <memory>
#include <utility>

#include "limiter/call.hpp"

// How a front end asks for a decision. `make_plan(Plan&)` fills in the plan or fails, and
// `done(Decision&&, const Plan&)` is called exactly once. As thread-safe as the store is.

namespace ratewell {

/// A call that delivers to a function.
template <class Base, class Done, bool OwnsItself>
class CallWithHandler final : public Base {
 public:
  CallWithHandler(Store& store, CallOptions&& options, Done&& done)
      : Base(store, std::move(options)), done_(std::move(done)) {}

  template <class MakePlan>
  void plan_and_start(const MakePlan& make_plan) {
    MaybeFailed refusal = make_plan(this->plan);
    refusal ? deliver({std::move(*refusal)}) : this->start();
  }

 private:
  void deliver(Decision&& decision) override {
    const std::unique_ptr<CallWithHandler> self(OwnsItself ? this : nullptr);
    done_(std::move(decision), this->plan);
  }

  Done done_;
};

/// Calls `done` before returning, or later on the store's thread.
template <class Base = Call, class MakePlan, class Done>
void decide_async(Store& store, CallOptions options, const MakePlan& make_plan, Done done) {
  // On the stack where it can be, which spares the memory store an allocation.
  if (store.finishes_at_once()) {
    return CallWithHandler<Base, Done, false>(store, std::move(options), std::move(done))
        .plan_and_start(make_plan);
  }
  std::make_unique<CallWithHandler<Base, Done, true>>(store, std::move(options), std::move(done))
      .release()
      ->plan_and_start(make_plan);
}

/// Returns only after `done` has. Not for the store's own thread.
template <class Base = Call, class MakePlan, class Done>
void decide_and_wait(Store& store, Operation operation, const MakePlan& make_plan,
                     const Done& done) {
  if (store.finishes_at_once()) return decide_async<Base>(store, {operation}, make_plan, done);
  std::promise<void> promise;
  const auto finished = promise.get_future();
  decide_async<Base>(
      store, {operation}, make_plan,
      [&done, promise = std::move(promise)](Decision&& decision, const Plan& plan) mutable {
        done(std::move(decision), plan);
        promise.set_value();
      });
  finished.wait();
}

}  // namespace ratewell
