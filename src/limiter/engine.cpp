#include "limiter/engine.hpp"

#include <future>

namespace ratewell {

Decision Engine::run(Operation operation, const Request& request) const {
  if (is_immediate_) {
    Decision decision;
    submit(operation, request, [&](Decision&& made) { decision = std::move(made); });
    return decision;
  }
  std::promise<Decision> promise;
  auto decision = promise.get_future();
  submit(operation, request, [promise = std::move(promise)](Decision&& made) mutable {
    promise.set_value(std::move(made));
  });
  return decision.get();
}

}  // namespace ratewell
