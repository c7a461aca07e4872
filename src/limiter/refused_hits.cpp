#include "limiter/refused_hits.hpp"

#include <algorithm>

namespace ratewell {
namespace {

/// One hit is enough to put a full limit over. It is a check against a limit of one, so that the
/// denial cache answers for the rest of a flood.
Recording first_hit_only(Charge charge) {
  Quota& quota = charge.demand.quota;
  quota.capacity = 1;
  if (!quota.is_bucket()) quota.count = 1;
  charge.demand = {quota, 1};
  // Most of these are never looked at, so they must not displace anything.
  charge.is_shadow = true;
  return {Operation::check, charge};
}

}  // namespace

Charge on_refused_hits(Charge charge) {
  charge.limit = "@envoy-refused";
  return charge;
}

std::optional<Recording> recording_of(const PlannedCharge& planned, const LimitDecision& limit) {
  if (planned.refused_hits == RefusedHits::ignored || planned.charge.demand.cost == 0) return {};
  if (limit.allowed() && planned.refused_hits != RefusedHits::all) return {};
  Charge charge = on_refused_hits(planned.charge);
  if (planned.refused_hits == RefusedHits::first_when_full) {
    if (limit.remaining > 0) return {};
    return first_hit_only(charge);
  }
  // More would deny nothing more in a window, and could pass a bucket's ceiling on debt.
  charge.demand.cost = std::min(charge.demand.cost, charge.demand.quota.capacity + 1);
  return Recording{Operation::charge, charge};
}

Reading with_refused_hits(const Reading& admitted, const Reading& refused, const Quota& quota) {
  Reading both = admitted;
  both.used += refused.used;
  both.remaining = std::max<Amount>(admitted.remaining - refused.used, 0);
  both.reset_after = std::max(admitted.reset_after, refused.reset_after);
  if (!admitted.wait || !refused.wait) {
    both.wait = std::nullopt;
    return both;
  }
  // Once one of the two is empty, the other only has to fit by itself.
  const Micros until_one_is_empty =
      both.used > quota.capacity ? std::min(admitted.reset_after, refused.reset_after) : Micros();
  both.wait = std::max({*admitted.wait, *refused.wait, until_one_is_empty});
  return both;
}

}  // namespace ratewell
