#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "base/result.hpp"
#include "model/charge.hpp"
#include "model/overrides/override_record.hpp"
#include "model/subject.hpp"
#include "ratewell/decision.hpp"

namespace ratewell {

/// How many limits may apply to one request. They are one atomic step, which holds up everyone
/// else.
inline constexpr std::size_t max_plan_charges = 1000;

inline Failed too_many_limits() {
  return bad_request("over " + std::to_string(max_plan_charges) +
                     " limits apply to this request; narrow their 'match', or use 'overrides'");
}

enum class Role : std::uint8_t {
  /// All of these must fit, and are charged as one.
  enforced,
  /// Has no say, and is carried out if the request goes ahead.
  shadow,
  // Only Envoy's descriptors have the rest, and `EnvoyCall` carries them out.
  /// One of these must fit, and those that do are charged.
  any_of,
  /// Must fit, but is charged whatever the verdict.
  spent,
  /// Is refunded if the request goes ahead.
  refunded,
  /// Has no hits, and must not be over its limit, counting those that were refused.
  look,
};

/// Which of a descriptor's refused hits are recorded for looks to count, from fewest to most.
enum class RefusedHits : std::uint8_t {
  ignored,
  /// The first that finds nothing left.
  first_when_full,
  /// Those that this limit has no room for.
  over_limit,
  /// Also those that another limit refuses.
  all,
};

struct PlannedCharge {
  PlannedCharge(const Charge& what, std::string_view shown_as, Role as = Role::enforced)
      : charge(what), role(as) {
    charge.name = shown_as;
    charge.is_shadow = as == Role::shadow;
  }

  /// Call it once `subject` is whole.
  void compute_digest(const Digester& digest) { charge.subject = digest(subject); }
  [[nodiscard]] bool needs_store_as(Role wanted) const {
    return role == wanted && missing.empty() && !is_repeat;
  }

  [[nodiscard]] bool asks_lockout() const { return lockout != nullptr && role != Role::refunded; }
  /// What asks whether the subject is locked out, and tells of its admission. Needs `lockout`.
  [[nodiscard]] Charge lockout_charge() const {
    Charge gate = charge;
    gate.demand = {Lockout::quota_of(*lockout), Lockout::admission};
    return gate;
  }

  Charge charge;
  /// For reports. It never reaches a store.
  Subject subject;
  Role role;
  RefusedHits refused_hits = RefusedHits::ignored;
  /// The attribute whose absence makes it deny. The store is then not asked.
  std::string missing;
  /// Its store failed, so the decision lists it as skipped. Only a shadow limit can be.
  bool is_unjudged = false;
  /// This request started a lockout.
  bool has_locked_out = false;
  /// A settlement does not give its real cost.
  bool keeps_estimate = false;
  /// An earlier call has made this reservation.
  bool is_repeat = false;
  /// An override blocks the request under this limit.
  bool is_blocked = false;
  const LockoutPolicy* lockout = nullptr;
};

struct PlannedReservation {
  /// Empty if there is none.
  std::string id;
  std::uint64_t digest = 0;
  /// Zero keeps the one that it has.
  Micros ttl{};
  /// False for a check, which only takes slots under the id.
  bool covers_rates = false;
};

/// What overrides block of a request.
struct Block {
  /// The one that ends last. Null if nothing is blocked.
  SharedOverride by;
  /// Nothing if that has no end.
  std::optional<Millis> wait;
  /// One of them has no limit.
  bool is_total = false;

  void merge(const Block& other) {
    if (!other.by) return;
    const bool total = is_total || other.is_total;
    if (!by || other.by->ends > by->ends) *this = other;
    is_total = total;
  }
};

/// What every dialect of rules resolves a request to. No two in one role address the same state,
/// and all point into the rules.
struct Plan {
  absl::InlinedVector<PlannedCharge, 2> charges;
  std::vector<SkippedLimit> skipped;
  /// What the caller has named its own limit. Only the decision shows it: callers can make up any
  /// number, and stores and metrics keep something for each limit.
  std::string callers_name;
  /// The caller will sit out a wait this long, so such a denial starts no lockout.
  Millis patience{};
  PlannedReservation reservation;
  Block block;
  /// A renewal that an exemption covers may have nothing to renew, and has lost nothing.
  bool is_exempt_renewal = false;

  /// The reservation under one of the charges' limits, if that has a part in it.
  [[nodiscard]] std::optional<Hold> hold_of(const PlannedCharge& planned) const {
    const Quota& quota = planned.charge.demand.quota;
    if (reservation.id.empty() || !(reservation.covers_rates || quota.is_concurrent()))
      return std::nullopt;
    // A receipt means nothing under another algorithm.
    return Hold{reservation.digest + static_cast<std::uint64_t>(quota.algorithm), reservation.ttl,
                !quota.is_concurrent(), planned.keeps_estimate};
  }
};

/// For each charge of a plan, what its decision says of it. Null for one that was not judged.
inline absl::InlinedVector<const LimitDecision*, 4> limits_by_charge(const Plan& plan,
                                                                     const Decision& decision) {
  absl::InlinedVector<const LimitDecision*, 4> limits;
  auto next = decision.limits.begin();
  for (const PlannedCharge& planned : plan.charges) {
    limits.push_back(planned.is_unjudged || next == decision.limits.end() ? nullptr : &*next++);
  }
  return limits;
}

}  // namespace ratewell
