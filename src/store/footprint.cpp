#include "store/footprint.hpp"

#include <algorithm>
#include <bit>

#include "algorithms/sliding_log.hpp"
#include "algorithms/slots.hpp"

namespace ratewell {

// As measured on Redis 7.0, which packs a sorted set of up to 128 members.
Footprint most_for_a_subject(const Quota& quota) {
  constexpr Footprint key{75, 200};
  if (quota.is_concurrent()) {
    // Each holder has a record of its own.
    const auto holders = static_cast<std::size_t>(std::min(quota.count, Slots::most_open));
    return {(2 * key.bytes_in_process) + (holders * 210), key.bytes_in_redis + (holders * 360)};
  }
  if (quota.algorithm != Algorithm::sliding_log) return key;
  const auto entries =
      static_cast<std::size_t>(std::clamp<Amount>(quota.count, 1, SlidingLog::exact_up_to));
  return {key.bytes_in_process + ((std::bit_ceil(entries) + 1) * sizeof(SlidingLog::Entry)),
          key.bytes_in_redis + (entries * (entries < 128 ? 40 : 119))};
}

}  // namespace ratewell
