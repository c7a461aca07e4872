#include "ratewell/reservation.hpp"

#include <utility>
#include <vector>

#include <absl/strings/match.h>

#include "limiter/leases.hpp"

namespace ratewell {

Reservation::Reservation(Decision decision, std::shared_ptr<Lease> lease)
    : decision_(std::move(decision)), lease_(std::move(lease)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory throws
Reservation& Reservation::operator=(Reservation&& other) noexcept {
  if (this == &other) return *this;
  (void)settle();
  decision_ = std::move(other.decision_);
  lease_ = std::move(other.lease_);
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): likewise
Reservation::~Reservation() { (void)settle(); }

bool Reservation::is_lost() const {
  return lease_ && std::chrono::steady_clock::now() >= lease_->expires_at.load();
}

void Reservation::set_cost(std::int64_t cost) {
  if (lease_) lease_->settlement.cost = cost;
}

void Reservation::set_attribute(const std::string& name, std::string value) {
  if (!lease_) return;
  std::vector<Attribute>& attributes = lease_->settlement.attributes;
  std::erase_if(attributes,
                [&](const Attribute& each) { return absl::EqualsIgnoreCase(each.name, name); });
  attributes.push_back({name, std::move(value)});
}

Decision Reservation::settle() {
  const std::shared_ptr<Lease> lease = std::move(lease_);
  return lease ? lease->owner.settle(lease) : Decision{.verdict = Allowed{}, .applied = false};
}

}  // namespace ratewell
