#pragma once

#include <optional>

#include "model/plan.hpp"

// Envoy sends a report of usage just as it sends a request, so a report that does not fit is
// refused like one. Refused hits therefore have a state of their own, which only a look counts.
// No request with hits ever pays for them.

namespace ratewell {

/// The same charge, on the state of its subject's refused hits.
Charge on_refused_hits(Charge charge);

struct Recording {
  Operation operation;
  Charge charge;
};

/// What to record of a charge whose hits were not taken, given what its limit said of them.
std::optional<Recording> recording_of(const PlannedCharge& planned, const LimitDecision& limit);

/// What a look sees in the two states together.
Reading with_refused_hits(const Reading& admitted, const Reading& refused, const Quota& quota);

}  // namespace ratewell
