#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "model/plan.hpp"

// A request that passes several middlewares is checked several times. Receipts let the later checks
// leave out what the earlier ones took, with nothing kept on the server.

namespace ratewell::http {

/// Names each state that the plan charges, and for how much. Receipts add up by concatenation.
void append_receipt(std::string& out, const Plan& plan);

/// Takes what the receipts show off the plan's charges.
MaybeFailed deduct(std::string_view receipts, Plan& plan);

}  // namespace ratewell::http
