#pragma once

#include <string>

#include "ratewell/decision.hpp"

namespace ratewell::http {

/// The RateLimit-Policy and RateLimit lines. Empty if no limit applied.
std::string rate_limit_headers(const Decision& decision);

/// The Retry-After line. Empty unless the request can pass later.
std::string retry_after_header(const Decision& decision);

}  // namespace ratewell::http
