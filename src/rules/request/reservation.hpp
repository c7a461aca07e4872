#pragma once

#include <string>

#include "model/plan.hpp"
#include "ratewell/request.hpp"

namespace ratewell {

/// One that nobody can guess.
std::string new_reservation_id();

/// Checks a request's `reservation` and `ttl` against its call, and fills in their defaults.
MaybeFailed plan_reservation(Operation operation, const Request& request, const Digester& digest,
                             PlannedReservation& planned);

}  // namespace ratewell
