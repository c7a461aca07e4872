#pragma once

#include <chrono>

namespace ratewell {

/// For time-outs and deadlines, which no store's clock has a say in.
using Instant = std::chrono::steady_clock::time_point;

}  // namespace ratewell
