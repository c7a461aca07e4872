#include "model/state_id.hpp"

#include <bit>

#include <absl/hash/hash.h>

#include "base/text.hpp"

namespace ratewell {

StateId StateId::of(const Charge& charge) {
  const Quota& quota = charge.demand.quota;
  const std::uint64_t limit = absl::HashOf(
      for_abseil(charge.limit),
      (quota.identifying_period().count() << 8U) | static_cast<int>(quota.alignment), quota.zone);
  const auto subject = std::bit_cast<StateId>(charge.subject);
  // The low byte is the kind itself, so even a collision cannot mix up kinds of state.
  const auto kind = static_cast<std::uint8_t>(kind_of(quota.algorithm).letter);
  return {subject.high ^ limit, ((subject.low + limit) << 8U) | kind};
}

}  // namespace ratewell
