#pragma once

#include <cstddef>

#include "algorithms/quota.hpp"

namespace ratewell {

/// About the most that one subject takes under a quota.
struct Footprint {
  std::size_t bytes_in_process;
  std::size_t bytes_in_redis;
};

Footprint most_for_a_subject(const Quota& quota);

}  // namespace ratewell
