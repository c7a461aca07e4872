#pragma once

#include <optional>

#include "server/admin_access.hpp"
#include "server/http/message.hpp"

namespace ratewell::http {

/// Nothing if the request may give capacity back. With no token, that rules out web pages too.
std::optional<HttpResponse> admin_refusal(const AdminAccess& access, const HttpRequest& request);

}  // namespace ratewell::http
