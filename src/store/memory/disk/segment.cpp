#include "store/memory/disk/segment.hpp"

#include <algorithm>
#include <utility>

#include "base/packing.hpp"

namespace ratewell::memory {
namespace {

constexpr std::size_t head_bytes = 23;
constexpr std::uint8_t shadow_flag = 1;
constexpr std::uint8_t protected_flag = 2;

template <ThreeNumbers Held>
void append_state(std::string& segment, const Held& state) {
  pack(segment, state.to_stored());
}

void append_state(std::string& segment, const SlidingLog& log) {
  pack(segment, static_cast<std::uint32_t>(log.entries().size()));
  for (const auto& [expiry, total] : log.entries())
    pack(segment, expiry.time_since_epoch().count(), total);
}

void append_state(std::string& segment, const Slots& slots) {
  pack(segment, static_cast<std::uint32_t>(slots.holders().size()));
  for (const auto& [expiry, id, weight] : slots.holders())
    pack(segment, expiry.time_since_epoch().count(), id, weight);
}

/// When it ends, its time to live, its estimate, its receipt, and 1 if it is settled.
using RecordNumbers = std::array<std::int64_t, 7>;

void append_state(std::string& segment, const ReservationRecord& record) {
  const Reserved* reserved = record.at(Time{});
  if (reserved == nullptr) return pack(segment, RecordNumbers{});
  const auto& [ends_at, ttl, estimate, receipt, is_settled] = *reserved;
  pack(segment, RecordNumbers{ends_at.time_since_epoch().count(), ttl.count(), estimate,
                              receipt.charged_at.time_since_epoch().count(),
                              receipt.mark.time_since_epoch().count(), receipt.fraction,
                              is_settled ? 1 : 0});
}

template <ThreeNumbers Held>
bool take_state(std::string_view& segment, Held& state) {
  if (segment.size() < sizeof(StoredNumbers)) return false;
  const auto [time, first, second] = unpack<StoredNumbers>(segment);
  state = Held::from_stored(Time(Micros(time)), first, second);
  return true;
}

bool take_state(std::string_view& segment, SlidingLog& log) {
  if (segment.size() < sizeof(std::uint32_t)) return false;
  const std::size_t size = unpack<std::uint32_t>(segment);
  if (segment.size() < size * 2 * sizeof(std::int64_t)) return false;
  Amount before = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const Time expiry{Micros(unpack<std::int64_t>(segment))};
    const auto total = unpack<Amount>(segment);
    log.append(total - std::exchange(before, total), expiry);
  }
  return true;
}

bool take_state(std::string_view& segment, Slots& slots) {
  if (segment.size() < sizeof(std::uint32_t)) return false;
  const std::size_t size = unpack<std::uint32_t>(segment);
  if (segment.size() < size * 3 * sizeof(std::int64_t)) return false;
  for (std::size_t i = 0; i < size; ++i) {
    slots.hold({Time(Micros(unpack<std::int64_t>(segment))), unpack<std::uint64_t>(segment),
                unpack<Amount>(segment)},
               Time{});
  }
  return true;
}

bool take_state(std::string_view& segment, ReservationRecord& record) {
  if (segment.size() < sizeof(RecordNumbers)) return false;
  const auto [ends_at, ttl, estimate, charged_at, mark, fraction, settled] =
      unpack<RecordNumbers>(segment);
  record.set({Time(Micros(ends_at)),
              Micros(ttl),
              estimate,
              {Time(Micros(charged_at)), Time(Micros(mark)), fraction},
              settled != 0});
  return true;
}

const StateKind* kind_of(const StateId& id) {
  const auto* kind = std::ranges::find(state_kinds, id.kind_letter(), &StateKind::letter);
  return kind != state_kinds.end() ? kind : nullptr;
}

}  // namespace

void append_record(std::string& segment, const Slot<State>& slot) {
  const auto flags = static_cast<std::uint8_t>((slot.is_shadow ? shadow_flag : 0) |
                                               (slot.is_protected ? protected_flag : 0));
  pack(segment, slot.id.high, slot.id.low, slot.limit, slot.rank, flags);
  std::visit([&](const auto& held) { append_state(segment, held); }, slot.value);
}

void append_erasure(std::string& segment, const StateId& id) {
  append_record(segment, {id, kind_of(id)->unused()});
}

bool read_segment(std::string_view segment, absl::FunctionRef<void(Slot<State>&&)> use) {
  while (segment.size() >= head_bytes) {
    Slot<State> slot{{unpack<std::uint64_t>(segment), unpack<std::uint64_t>(segment)}};
    slot.limit = unpack<LimitId>(segment);
    slot.rank = unpack<std::uint16_t>(segment);
    const auto flags = unpack<std::uint8_t>(segment);
    slot.is_shadow = (flags & shadow_flag) != 0;
    slot.is_protected = (flags & protected_flag) != 0;
    const StateKind* kind = kind_of(slot.id);
    if (kind == nullptr) return false;
    slot.value = kind->unused();
    if (!std::visit([&](auto& held) { return take_state(segment, held); }, slot.value))
      return false;
    use(std::move(slot));
  }
  return segment.empty();
}

}  // namespace ratewell::memory
