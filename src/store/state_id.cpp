#include "store/state_id.hpp"

#include <bit>
#include <tuple>

#include <absl/hash/hash.h>

namespace ratewell {

StateId StateId::of(const Charge& charge) {
  const Quota& quota = charge.demand.quota;
  const std::tuple identity(charge.limit, quota.algorithm, quota.identifying_period().count(),
                            quota.alignment, quota.zone);
  const std::uint64_t limit = absl::Hash<decltype(identity)>()(identity);
  const auto subject = std::bit_cast<StateId>(charge.subject);
  // The low bits are the algorithm itself, so even a collision cannot mix up kinds of state.
  const auto algorithm = static_cast<std::uint64_t>(quota.algorithm) + 1;
  return {subject.high ^ limit, ((subject.low + limit) << 3U) | algorithm};
}

}  // namespace ratewell
