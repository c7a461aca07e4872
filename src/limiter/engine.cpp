#include "limiter/engine.hpp"

#include <condition_variable>
#include <mutex>
#include <optional>

namespace ratewell {
namespace {

class AwaitedCall final : public Call {
 public:
  Decision await() {
    std::unique_lock lock(mutex_);
    while (!decision_) delivered_.wait(lock);
    return std::move(*decision_);
  }

 private:
  void deliver(Decision decision) override {
    // Notified under the lock: the waiter destroys this call as soon as it can take it.
    const std::scoped_lock lock(mutex_);
    decision_ = std::move(decision);
    delivered_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable delivered_;
  std::optional<Decision> decision_;
};

}  // namespace

Decision Engine::run(Operation operation, const Request& request, const Witness& witness) const {
  AwaitedCall call;
  call.start(resolve(*rules_, digester(), operation, request), {operation, rules_}, *store_);
  Decision decision = call.await();
  if (witness) call.for_each_charge(witness);
  return decision;
}

}  // namespace ratewell
