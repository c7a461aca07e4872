#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "algorithms/state_kinds.hpp"

namespace ratewell::redis {

/// A tag, three doubles and the TTL slack, which only the script reads.
inline constexpr std::size_t value_bytes = 28;
/// Four doubles.
inline constexpr std::size_t log_summary_bytes = 32;

/// Three doubles.
inline constexpr std::size_t slots_summary_bytes = 24;
/// A tag, six doubles and whether it is settled, and then two bytes for its `Amendment`.
inline constexpr std::size_t record_summary_bytes = 53;

/// What became of a renewal or a settlement.
struct Amendment {
  enum class Applied : std::uint8_t { not_at_all, after_its_end, while_held };
  Applied applied = Applied::not_at_all;
  /// The use of the sender's own copy has been undone.
  bool was_duplicate = false;
};

/// Starts every stored value: a byte that no text has, then the format version and the kind.
std::uint16_t tag_of(Algorithm algorithm);

// These read from the front of `packed`, and give nothing for what we did not write.

std::optional<State> unpack_value(std::string_view packed, Algorithm algorithm);

/// A log of at most two entries. It gives the same answers as the real one to the charge that it
/// was made for, and at no later time shows less used.
std::optional<State> unpack_log_summary(std::string_view packed);
std::optional<State> unpack_slots_summary(std::string_view packed);
std::optional<State> unpack_record(std::string_view packed);

}  // namespace ratewell::redis
