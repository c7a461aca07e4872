#pragma once

#include <string_view>

#include "server/connection_context.hpp"
#include "server/http/responder.hpp"

namespace ratewell::http {

bool is_dashboard_route(std::string_view path);

/// The page and its files are open to all. What it shows needs the access that a reset does.
void serve_dashboard(const ConnectionContext& context, const HttpRequest& request,
                     const IpAddress& peer, Responder respond);

}  // namespace ratewell::http
