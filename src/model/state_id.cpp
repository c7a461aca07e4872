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
  // The low bits are the algorithm itself, so even a collision cannot mix up kinds of state.
  const auto algorithm = static_cast<std::uint64_t>(quota.algorithm) + 1;
  return {subject.high ^ limit, ((subject.low + limit) << 3U) | algorithm};
}

}  // namespace ratewell
