#pragma once

#include <string_view>

#include <boost/json.hpp>

#include "base/ip_address.hpp"
#include "server/connection_context.hpp"
#include "server/http/responder.hpp"

namespace ratewell::http {

bool is_overrides_route(std::string_view path);

/// Each needs the access that a reset does.
void serve_overrides(const ConnectionContext& context, const HttpRequest& request,
                     const IpAddress& peer, Responder respond);

/// Stores one override or an array of them, logs that, and answers. The caller has checked access.
void set_overrides(const ConnectionContext& context, const boost::json::value& body,
                   const IpAddress& peer, Responder respond);

}  // namespace ratewell::http
