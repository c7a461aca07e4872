#pragma once

#include "server/connection_context.hpp"
#include "server/http/message.hpp"
#include "server/http/responder.hpp"

namespace ratewell::http {

/// Embedded by the build, from openapi.json.
extern const std::string_view openapi_document;

/// Routes a request, and answers it now or later.
void handle(const ConnectionContext& context, const HttpRequest& request, const IpAddress& peer,
            Responder respond);

}  // namespace ratewell::http
