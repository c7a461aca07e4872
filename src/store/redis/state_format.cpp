#include "store/redis/state_format.hpp"

#include <algorithm>
#include <array>

#include "store/redis/keys.hpp"
#include "store/redis/packing.hpp"

namespace ratewell::redis {
namespace {

SlidingLog from_summary(Time empty_at, Amount used, Time fits_at, const Demand& demand) {
  SlidingLog log;
  const Amount excess = std::clamp<Amount>(used + demand.cost - demand.quota.capacity, 0, used);
  const Amount early = fits_at == Time{} ? 0 : excess;
  if (early > 0) log.append(early, fits_at);
  if (used > early) log.append(used - early, empty_at);
  return log;
}

}  // namespace

std::uint8_t kind_of(Algorithm algorithm) {
  return static_cast<std::uint8_t>(unused_state(algorithm).index() + 1);
}

std::uint16_t tag_of(Algorithm algorithm) {
  return static_cast<std::uint16_t>(0xFE + (256 * ((16 * format_version) + kind_of(algorithm))));
}

std::optional<State> unpack_state(std::string_view packed, const Demand& demand) {
  if (unpack<std::uint16_t>(packed) != tag_of(demand.quota.algorithm)) return std::nullopt;
  std::array<std::int64_t, 3> numbers{};
  for (std::int64_t& number : numbers) {
    const auto stored = unpack<double>(packed);
    const bool in_range = stored >= 0 && stored < 0x1p53;
    if (!in_range) return std::nullopt;
    number = static_cast<std::int64_t>(stored);
  }
  const Time ends_at{Micros(numbers[0])};
  switch (demand.quota.algorithm) {
    case Algorithm::sliding_log:
      return from_summary(ends_at, numbers[1], Time(Micros(numbers[2])), demand);
    case Algorithm::sliding_window:
      return SlidingWindow{ends_at, numbers[1], numbers[2]};
    case Algorithm::fixed_window:
      return FixedWindow{ends_at, numbers[1]};
    case Algorithm::token_bucket:
    case Algorithm::leaky_bucket:
      break;
  }
  return Bucket{ends_at, numbers[1], std::max<Amount>(numbers[2], 1)};
}

}  // namespace ratewell::redis
