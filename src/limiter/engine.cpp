#include "limiter/engine.hpp"

namespace ratewell {

Decision Engine::run(Operation operation, const Request& request) const {
  Decision decision;
  run([&](Plan& plan) { return resolve(*rules_, digester(), operation, request, plan); }, operation,
      [&](Decision&& made, const Plan& /*plan*/) { decision = std::move(made); });
  return decision;
}

}  // namespace ratewell
