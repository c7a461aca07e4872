#pragma once

#include <cstdint>
#include <utility>

#include "model/charge.hpp"

namespace ratewell {

/// A hash of the limit's name, period, alignment and zone.
std::uint64_t identity_of(std::string_view name, const Quota& quota);

/// Tells states apart: the subject's digest mixed with the limit's identity. It is kept on disk, so
/// the way that it is made must not change.
struct StateId {
  std::uint64_t high = 0;
  /// Never 0 for a real state.
  std::uint64_t low = 0;

  static StateId of(const Charge& charge);
  [[nodiscard]] char kind_letter() const { return static_cast<char>(low % 256); }
  bool operator==(const StateId&) const = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, StateId id) {  // NOLINT(readability-identifier-naming)
    return Hash::combine(std::move(hash), id.low);
  }
};

}  // namespace ratewell
