#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ratelimit.pb.h"
#include "server/server_options.hpp"
#include "server/worker.hpp"

// Envoy's rate limit service, for gRPC and for POST /json alike.

namespace ratewell::envoy {

using RateLimitRequest = ::envoy::service::ratelimit::v3::RateLimitRequest;
using Response = ::envoy::service::ratelimit::v3::RateLimitResponse;

bool gives_capacity_back(const RateLimitRequest& request);

/// Calls `done` once, after any delay. A delay that would not end before the deadline is a denial.
void should_rate_limit(Worker& worker, const ServerOptions& options,
                       const RateLimitRequest& request, MaybeTrace trace, Instant deadline,
                       std::function<void(const Result<Response>&)> done);

Result<RateLimitRequest> request_from_json(const std::string& json);
std::string to_json(const Response& response);

}  // namespace ratewell::envoy
