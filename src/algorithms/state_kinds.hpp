#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "algorithms/state.hpp"

namespace ratewell {

/// How Redis holds a kind of state.
enum class Storage : std::uint8_t { string, sorted_set, reservations };

/// What the rules, the stores and the script need to know of an algorithm's state.
struct StateKind {
  Algorithm algorithm;
  /// In rules and requests.
  std::string_view name;
  /// In Redis keys and in a `StateId`.
  char letter;
  /// In the stored tag, from 1 to 15. Kinds with the same stored shape share it.
  std::uint8_t number;
  Storage storage;
  /// The file in store/redis/script/modules that is the twin of the C++.
  std::string_view lua_module;
  State (*unused)();
};

template <class Held>
State make_unused() {
  return Held{};
}

/// Letters and numbers are in users' stores, so they never change and are never reused.
// clang-format off
inline constexpr auto state_kinds = std::to_array<StateKind>({
  {Algorithm::sliding_log,    "sliding_log",    'l', 4, Storage::sorted_set, "logs",           make_unused<SlidingLog>},
  {Algorithm::sliding_window, "sliding_window", 's', 3, Storage::string,     "sliding_window", make_unused<SlidingWindow>},
  {Algorithm::fixed_window,   "fixed_window",   'f', 2, Storage::string,     "fixed_window",   make_unused<FixedWindow>},
  {Algorithm::token_bucket,   "token_bucket",   't', 1, Storage::string,     "bucket",         make_unused<Bucket>},
  {Algorithm::leaky_bucket,   "leaky_bucket",   'k', 1, Storage::string,     "bucket",         make_unused<Bucket>},
  {lockout_kind,              "lockout",        'o', 5, Storage::string,     "lockout",        make_unused<Lockout>},
  {concurrent_kind,           "concurrent",     'c', 6, Storage::reservations, "reservations", make_unused<Slots>},
  {open_list_kind,            "open_list",      'h', 6, Storage::reservations, "reservations", make_unused<Slots>},
  {reservation_kind,          "reservation",    'r', 7, Storage::reservations, "reservations", make_unused<ReservationRecord>},
});
// clang-format on

/// Those that a user can choose.
inline constexpr auto algorithm_kinds =
    std::span(state_kinds).first<static_cast<std::size_t>(lockout_kind)>();

constexpr const StateKind& kind_of(Algorithm algorithm) {
  return state_kinds.at(static_cast<std::size_t>(algorithm));
}

inline State unused_state(Algorithm algorithm) { return kind_of(algorithm).unused(); }

static_assert(
    std::ranges::all_of(
        state_kinds,
        [](const StateKind& kind) {
          return &kind_of(kind.algorithm) == &kind && kind.number >= 1 && kind.number <= 15 &&
                 std::ranges::count(state_kinds, kind.letter, &StateKind::letter) == 1 &&
                 std::ranges::find(state_kinds, kind.number, &StateKind::number)->lua_module ==
                     kind.lua_module;
        }),
    "rows follow the order of Algorithm, each with its own letter, and a number has one module");

}  // namespace ratewell
