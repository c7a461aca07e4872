#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/stable_hash.hpp"
#include "model/state_id.hpp"

namespace ratewell {

// What a shard asks of the values that it holds, besides `expires_at`.

inline std::size_t heap_bytes(const State& state) {
  return std::visit(
      [](const auto& held) -> std::size_t {
        if constexpr (requires { held.heap_bytes(); }) return held.heap_bytes();
        return 0;
      },
      state);
}

inline std::size_t longest_log(const State& state) {
  const auto* log = std::get_if<SlidingLog>(&state);
  return log != nullptr ? log->size() : 0;
}

/// Whether it is a running lockout or an open reservation, which are never forgotten.
inline bool is_in_force(const State& state, Time now) {
  if (const auto* lockout = std::get_if<Lockout>(&state)) return now < lockout->ends_at();
  if (const auto* record = std::get_if<ReservationRecord>(&state))
    return record->phase(now) == ReservationPhase::open;
  return std::holds_alternative<Slots>(state) && now < expires_at(state);
}

inline void merge_logs(State& state, std::size_t most_entries) {
  if (auto* log = std::get_if<SlidingLog>(&state)) log->merge_down_to(most_entries);
}

}  // namespace ratewell

namespace ratewell::memory {

/// Stands for a limit. It changes when a change of the rules starts the limit afresh.
using LimitId = std::uint32_t;

inline LimitId limit_id_of(std::string_view name, const Quota& quota) {
  return static_cast<LimitId>(
      stable_hash(kind_of(quota.algorithm).letter, identity_of(name, quota)));
}

/// For a limit whose quota can come with the request.
inline LimitId limit_id_of(std::string_view name) {
  return static_cast<LimitId>(stable_hash(0, stable_hash(name)));
}

inline LimitId limit_id_of(const Charge& charge) {
  return charge.limit.starts_with('@') ? limit_id_of(charge.name)
                                       : limit_id_of(charge.limit, charge.demand.quota);
}

/// The rank of a subject that has used all of its quota.
inline constexpr std::uint16_t full_rank = 0x7FFF;

/// A value, with what it takes to make room without the rules at hand.
template <class Value>
struct Slot {
  StateId id;
  /// The fields after it fit in a `State`'s padding.
  [[no_unique_address]] Value value{};
  bool is_shadow : 1 = false;
  /// It is never forgotten.
  bool is_protected : 1 = false;
  bool is_unsaved : 1 = false;
  bool is_on_disk : 1 = false;
  /// The share of its quota that was used at its last request. The lowest are forgotten first.
  std::uint16_t rank = 0;
  LimitId limit = 0;

  [[nodiscard]] bool is_empty() const { return id.low == 0; }

  void note_standing(const Charge& charge, Amount remaining) {
    const Amount capacity = charge.demand.quota.capacity;
    const Amount used = capacity - remaining;
    is_shadow = charge.is_shadow;
    // Too little for its request counts as nothing, unless that is only because the cost is huge.
    // A lockout is remembered long after its end, so it is asked when the time comes.
    is_protected = !charge.demand.quota.is_lockout() &&
                   (remaining == 0 || remaining < std::min(charge.demand.cost, used));
    rank =
        static_cast<std::uint16_t>(ceil_div(Wide(used) * full_rank, std::max<Amount>(capacity, 1)));
  }
};

static_assert(sizeof(Slot<State>) == sizeof(StateId) + sizeof(State));

}  // namespace ratewell::memory
