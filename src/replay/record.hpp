#pragma once

#include <string_view>

#include "algorithms/state.hpp"
#include "base/result.hpp"
#include "ratewell/clock.hpp"
#include "ratewell/request.hpp"

namespace ratewell::replay {

/// A request as it was recorded.
struct Record {
  Time time;
  Operation operation = Operation::check;
  Request request;
};

/// Reads {"time": 1798761600.25, "op": "check", "attributes": {...}, "cost": 1}.
Result<Record> parse_json_record(std::string_view line);

}  // namespace ratewell::replay
