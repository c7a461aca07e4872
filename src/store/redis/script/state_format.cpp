#include "store/redis/script/state_format.hpp"

#include <algorithm>
#include <array>

#include "base/packing.hpp"
#include "store/redis/script/keys.hpp"

namespace ratewell::redis {
namespace {

/// The tag that the script gives a key that does not exist.
constexpr std::uint16_t absent_tag = 0xFE;
constexpr std::int64_t exact_below = std::int64_t{1} << 53U;

template <std::size_t Count>
std::optional<std::array<std::int64_t, Count>> unpack_numbers(std::string_view packed) {
  std::array<std::int64_t, Count> numbers{};
  for (std::int64_t& number : numbers) {
    const auto stored = unpack<double>(packed);
    const bool in_range = stored >= 0 && stored < static_cast<double>(exact_below);
    if (!in_range) return std::nullopt;
    number = static_cast<std::int64_t>(stored);
  }
  return numbers;
}

}  // namespace

std::uint16_t tag_of(Algorithm algorithm) {
  return static_cast<std::uint16_t>(0xFE +
                                    (256 * ((16 * format_version) + kind_of(algorithm).number)));
}

std::optional<State> unpack_value(std::string_view packed, Algorithm algorithm) {
  const auto tag = unpack<std::uint16_t>(packed);
  const auto numbers = unpack_numbers<3>(packed);
  if (!numbers) return std::nullopt;
  const auto [time, first, second] = *numbers;
  if (tag == absent_tag && time + first + second == 0) return unused_state(algorithm);
  if (tag != tag_of(algorithm) || time + first + second >= exact_below) return std::nullopt;

  return std::visit(
      [&]<class Held>(const Held& /*unused*/) -> std::optional<State> {
        if constexpr (ThreeNumbers<Held>) {
          return Held::from_stored(Time(Micros((*numbers)[0])), (*numbers)[1], (*numbers)[2]);
        }
        return std::nullopt;
      },
      unused_state(algorithm));
}

std::optional<State> unpack_log_summary(std::string_view packed) {
  const auto numbers = unpack_numbers<4>(packed);
  if (!numbers) return std::nullopt;
  const auto [used, empty_at, oldest, oldest_expired_at] = *numbers;
  SlidingLog log;
  if (oldest > 0) log.append(oldest, Time(Micros(oldest_expired_at)));
  if (used > oldest) log.append(used - oldest, Time(Micros(empty_at)));
  return log;
}

std::optional<State> unpack_slots_summary(std::string_view packed) {
  const auto numbers = unpack_numbers<3>(packed);
  if (!numbers) return std::nullopt;
  const auto [used, open, ends_at] = *numbers;
  Slots slots;
  slots.add_unnamed({used, open, Time(Micros(ends_at))}, Time{});
  return slots;
}

std::optional<State> unpack_record(std::string_view packed) {
  const auto tag = unpack<std::uint16_t>(packed);
  const auto numbers = unpack_numbers<6>(packed);
  ReservationRecord record;
  if (tag == absent_tag) return record;
  if (!numbers || tag != tag_of(reservation_kind)) return std::nullopt;
  const auto [ends_at, ttl, estimate, charged_at, mark, fraction] = *numbers;
  record.set({Time(Micros(ends_at)),
              Micros(ttl),
              estimate,
              {Time(Micros(charged_at)), Time(Micros(mark)), fraction},
              packed[6 * sizeof(double)] != 0});
  return record;
}

}  // namespace ratewell::redis
