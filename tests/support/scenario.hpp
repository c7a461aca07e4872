#pragma once

#include <cstdint>
#include <vector>

#include "support/store_under_test.hpp"

// Random choices over the whole of the stated ranges. Call them only inside a RapidCheck property.

namespace ratewell::test {

/// Evenly from `least` to `most`.
std::int64_t pick(std::int64_t least, std::int64_t most);
/// From `least` to `most`, with every order of magnitude and both ends likely.
std::int64_t pick_magnitude(std::int64_t least, std::int64_t most);

Quota pick_quota();
/// Another count and burst over the same state.
Quota pick_changed(const Quota& quota);
/// Mostly one that a few requests fill the quota with.
Amount pick_cost(const Quota& quota);
Operation pick_operation();
/// Often none, and often one that lands on or next to an edge of the quota's period.
Micros pick_pause(const Quota& quota);

}  // namespace ratewell::test
