#include "ratewell/decision.hpp"

namespace ratewell {
namespace {

template <class Verdict>
std::optional<Millis> wait_of(const Verdict& verdict) {
  if (const auto* later = std::get_if<Later>(&verdict)) return later->retry_after;
  if (std::holds_alternative<Allowed>(verdict)) return Millis::zero();
  return std::nullopt;
}

}  // namespace

std::optional<Millis> LimitDecision::retry_after() const { return wait_of(verdict); }

std::optional<Millis> Decision::retry_after() const { return wait_of(verdict); }

Millis Decision::delay() const {
  const auto* admitted = std::get_if<Allowed>(&verdict);
  return admitted != nullptr ? admitted->delay : Millis::zero();
}

}  // namespace ratewell
