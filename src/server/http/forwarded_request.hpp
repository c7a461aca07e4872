#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "ratewell/request.hpp"
#include "rules/native/rule_set.hpp"
#include "server/http/client_address.hpp"
#include "server/http/message.hpp"

namespace ratewell::http {

enum class Proxy : std::uint8_t { nginx, ingress_nginx, caddy, traefik, haproxy, envoy };

/// Whether the proxy asks through nginx's auth_request, which passes on no status but 401 and 403.
inline bool uses_auth_request(Proxy proxy) {
  return proxy == Proxy::nginx || proxy == Proxy::ingress_nginx;
}

/// The proxy that a forward auth route is for.
std::optional<Proxy> proxy_of(std::string_view path);

struct ForwardedRequest {
  Request request;
  ClientAddress client;
  /// Why it cannot be judged, though the proxy did its part.
  MaybeFailed clients_fault{};
  /// Whole lines, for a reply that allows. Traefik's configuration drops X-Forwarded-Host in order
  /// to ask about the true host, and can put it back only from our reply.
  std::string headers_to_restore{};
};

/// Rebuilds the client's request from a trusted proxy's question. Proxies pass on any header that
/// they do not set, so this reads exactly those of the proxy named. Of the client's own headers
/// and query, it takes only what `rules` read. No failure repeats anything from the request.
Result<ForwardedRequest> read_forwarded(const HttpRequest& question, Proxy proxy,
                                        const ServerOptions& options, const RuleSet& rules,
                                        const OverrideTable& overrides);

}  // namespace ratewell::http
