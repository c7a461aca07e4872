#include "model/state_id.hpp"

#include <bit>

#include "base/stable_hash.hpp"

namespace ratewell {

StateId StateId::of(const Charge& charge) {
  const Quota& quota = charge.demand.quota;
  const auto period = static_cast<std::uint64_t>(quota.identifying_period().count());
  std::uint64_t limit = stable_hash((period << 8U) | static_cast<std::uint8_t>(quota.alignment),
                                    stable_hash(charge.limit));
  if (quota.follows_calendar()) limit = stable_hash(quota.zone.name(), limit);
  const auto subject = std::bit_cast<StateId>(charge.subject);
  // The low byte is the kind itself, so even a collision cannot mix up kinds of state.
  const auto kind = static_cast<std::uint8_t>(kind_of(quota.algorithm).letter);
  return {subject.high ^ limit, ((subject.low + limit) << 8U) | kind};
}

}  // namespace ratewell
