#pragma once

#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "base/environment.hpp"

namespace ratewell::test {

/// Runs a simulation with `count` seeds, from SIMULATION_FROM or 0, or with SIMULATION_SEED alone.
inline void for_each_seed(unsigned count, const std::function<void(unsigned)>& simulate) {
  const std::string only = environment_variable("SIMULATION_SEED");
  const unsigned first =
      std::stoul("0" + (only.empty() ? environment_variable("SIMULATION_FROM") : only));
  for (unsigned seed = first; seed < first + (only.empty() ? count : 1); ++seed) {
    simulate(seed);
    ASSERT_FALSE(testing::Test::HasFailure()) << "replay this with SIMULATION_SEED=" << seed;
  }
}

}  // namespace ratewell::test
