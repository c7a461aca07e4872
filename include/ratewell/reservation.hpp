#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "ratewell/decision.hpp"

namespace ratewell {

class Lease;

/// A reservation that renews itself, and is settled when this is destroyed. It must not outlive its
/// limiter, and is for one thread at a time.
class [[nodiscard]] Reservation {
 public:
  Reservation(Reservation&& other) noexcept = default;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

  /// Whether the work may go ahead.
  explicit operator bool() const { return decision_.allowed(); }
  [[nodiscard]] const Decision& decision() const { return decision_; }
  /// It could not be renewed in time, so its slots may be another's.
  [[nodiscard]] bool is_lost() const;

  // What the settlement will give as the real cost. Without these, the estimate stands.
  void set_cost(std::int64_t cost);
  void set_attribute(const std::string& name, std::string value);

  /// Settles now. If the store fails, the limiter goes on trying for the reservation's `ttl`.
  Decision settle();

 private:
  friend class Limiter;
  Reservation(Decision decision, std::shared_ptr<Lease> lease);

  Decision decision_;
  /// Null if it was denied, or is settled.
  std::shared_ptr<Lease> lease_;
};

}  // namespace ratewell
