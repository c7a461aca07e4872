#pragma once

#include <string_view>

#include "server/connection_context.hpp"
#include "server/http/message.hpp"
#include "server/http/responder.hpp"

namespace ratewell::http {

inline constexpr std::string_view batch_route = "/v1/batch";

/// Runs each line of the body as a call of its own, and answers with all their results.
void serve_batch(const ConnectionContext& context, const HttpRequest& request, Responder respond);

}  // namespace ratewell::http
