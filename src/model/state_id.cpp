#include "model/state_id.hpp"

#include <bit>

#include "base/stable_hash.hpp"

namespace ratewell {

std::uint64_t identity_of(std::string_view name, const Quota& quota) {
  const auto period = static_cast<std::uint64_t>(quota.identifying_period().count());
  const std::uint64_t limit =
      stable_hash((period << 8U) | static_cast<std::uint8_t>(quota.alignment), stable_hash(name));
  return quota.follows_calendar() ? stable_hash(quota.zone.name(), limit) : limit;
}

StateId StateId::of(const Charge& charge) {
  const Quota& quota = charge.demand.quota;
  const std::uint64_t limit =
      identity_of(charge.limit, quota) ^ (charge.hold != nullptr ? charge.hold->id : 0);
  const auto subject = std::bit_cast<StateId>(charge.subject);
  // The low byte is the kind itself, so even a collision cannot mix up kinds of state.
  const auto kind = static_cast<std::uint8_t>(kind_of(quota.algorithm).letter);
  return {subject.high ^ limit, ((subject.low + limit) << 8U) | kind};
}

}  // namespace ratewell
