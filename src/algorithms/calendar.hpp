#pragma once

#include "algorithms/quota.hpp"

namespace ratewell {

struct Window {
  Time start;
  Time end;
};

/// The fixed window that a request at `time` opens.
Window window_at(const Quota& quota, Time time);

}  // namespace ratewell
