#pragma once

#include "replay/summary/summary.hpp"

namespace ratewell::replay {

/// Counts an outcome, no earlier than the last. Steps widen, so that there are a few hundred at
/// most.
void add_outcome(Traffic& traffic, Time time, bool is_allowed);

/// The same counts on the steps of `whole`, which must have had every one of them too.
Traffic on_steps_of(const Traffic& whole, const Traffic& part);

}  // namespace ratewell::replay
