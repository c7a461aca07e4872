#pragma once

#include <cstdint>
#include <utility>

#include "model/charge.hpp"

namespace ratewell {

/// Tells states apart within this process: the subject's digest mixed with the limit's identity.
struct StateId {
  std::uint64_t high = 0;
  /// Never 0 for a real state.
  std::uint64_t low = 0;

  static StateId of(const Charge& charge);
  bool operator==(const StateId&) const = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, StateId id) {  // NOLINT(readability-identifier-naming)
    return Hash::combine(std::move(hash), id.low);
  }
};

}  // namespace ratewell
