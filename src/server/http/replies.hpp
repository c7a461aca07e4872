#pragma once

#include <boost/json.hpp>

#include "algorithms/state.hpp"
#include "ratewell/decision.hpp"
#include "server/http/forwarded_request.hpp"
#include "server/http/message.hpp"
#include "server/server_options.hpp"

// Decisions and refusals as HTTP replies.

namespace ratewell::http {

inline constexpr std::string_view json_type = "application/json";

/// For what only an operator may see.
HttpResponse private_reply(std::string_view type, std::string body);
HttpResponse private_json(const boost::json::object& body);

HttpResponse wrong_method(const HttpRequest& request, std::string_view allowed);
HttpResponse no_such_route(const HttpRequest& request);
HttpResponse failure_reply(const Failed& failure);
/// Good until this thread makes another: its strings are used again, which spares their allocation.
const HttpResponse& api_reply(Operation operation, const Decision& decision, HeaderStyle style);
HttpResponse forward_auth_reply(Proxy proxy, const Decision& decision, HeaderStyle style);

}  // namespace ratewell::http
