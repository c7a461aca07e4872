#pragma once

#include "algorithms/arithmetic.hpp"

namespace ratewell {

/// Identifies a charge, so that it can be undone without touching anyone else's.
struct Receipt {
  Time charged_at{};
  /// Right after the charge: the end of its window, its log entry's expiry, or when its bucket is
  /// full, to the fraction.
  Time mark{};
  Amount fraction = 0;
  /// It was made in this process, in an outage.
  bool is_local = false;
  /// Its entry in the ledger, if it has one.
  std::uint64_t ledger_id = 0;

  bool operator==(const Receipt&) const = default;
};

}  // namespace ratewell
