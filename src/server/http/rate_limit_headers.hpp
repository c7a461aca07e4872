#pragma once

#include <string>

#include "ratewell/decision.hpp"
#include "server/server_options.hpp"

namespace ratewell::http {

/// The lines that tell a client where it stands. Empty if no enforced limit applied.
std::string rate_limit_headers(const Decision& decision, HeaderStyle style);

/// The Retry-After line. Empty unless the request can pass later.
std::string retry_after_header(const Decision& decision);

}  // namespace ratewell::http
