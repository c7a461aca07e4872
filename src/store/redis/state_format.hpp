#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "algorithms/state.hpp"

namespace ratewell::redis {

/// A tag and three doubles.
inline constexpr std::size_t packed_state_bytes = 26;

/// Which shape of state an algorithm keeps, from 1, in the order of `State`'s alternatives.
std::uint8_t kind_of(Algorithm algorithm);
/// Starts every stored value: a byte that no text has, then the format version and the kind.
std::uint16_t tag_of(Algorithm algorithm);

/// Reads a state as the script returns it. Nothing if it is not one of ours.
///
/// A log comes as a summary. It becomes a log of at most two entries that gives the same answers
/// for this demand now, and never shows less used than the real one later.
std::optional<State> unpack_state(std::string_view packed, const Demand& demand);

}  // namespace ratewell::redis
