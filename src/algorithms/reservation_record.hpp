#pragma once

#include <cstdint>

#include "algorithms/quota.hpp"
#include "algorithms/receipt.hpp"
#include "base/boxed.hpp"

namespace ratewell {

enum class ReservationPhase : std::uint8_t { unknown, open, expired, settled };

/// What one reservation took under one limit.
struct Reserved {
  /// When it expires, or was settled.
  Time ends_at{};
  Micros ttl{};
  Amount estimate = 0;
  /// Of its charge under a rate.
  Receipt receipt{};
  bool is_settled = false;

  [[nodiscard]] Time forgotten_at() const { return ends_at + ttl; }
};

/// The state that belongs to a reservation's id. To a check it is a quota of 1, which is used up
/// while the id is remembered.
class ReservationRecord {
 public:
  /// Null if the id is unknown.
  [[nodiscard]] const Reserved* at(Time now) const {
    return now < expires_at() ? reserved_.get() : nullptr;
  }
  void set(const Reserved& reserved) { reserved_.get_or_make() = reserved; }

  [[nodiscard]] ReservationPhase phase(Time now) const {
    const Reserved* reserved = at(now);
    if (reserved == nullptr) return ReservationPhase::unknown;
    if (reserved->is_settled) return ReservationPhase::settled;
    return now < reserved->ends_at ? ReservationPhase::open : ReservationPhase::expired;
  }

  [[nodiscard]] Amount used(const Quota& /*quota*/, Time now) const {
    return at(now) != nullptr ? 1 : 0;
  }
  [[nodiscard]] Time expires_at() const {
    return reserved_.get() != nullptr ? reserved_.get()->forgotten_at() : Time{};
  }
  [[nodiscard]] std::size_t heap_bytes() const { return reserved_.heap_bytes(); }

 private:
  Boxed<Reserved> reserved_;
};

}  // namespace ratewell
