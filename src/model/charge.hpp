#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "algorithms/reserving.hpp"
#include "algorithms/state_kinds.hpp"
#include "ratewell/options.hpp"

namespace ratewell {

/// 128 bits of a cryptographic digest of a subject. Stores never see the subject itself.
using Digest = std::array<std::uint8_t, 16>;

/// One limit's part in a job. The state that it addresses belongs to the limit's name, the quota's
/// algorithm, period, alignment and zone, and the subject.
struct Charge {
  std::string_view limit;
  Digest subject{};
  Demand demand;
  /// Unset, the store's default applies.
  std::optional<OnStoreFailure> on_store_failure{};
  /// What decisions and metrics call the limit. It needs no escaping anywhere.
  std::string_view name{};
  bool is_shadow = false;
  /// Only a reservation's record has one, and its state also belongs to the id.
  const Hold* hold = nullptr;
};

}  // namespace ratewell
