#include "server/http/forwarded_request.hpp"

#include <algorithm>
#include <string>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::http {
namespace {

// Envoy puts the client's path after this.
constexpr std::string_view envoy_prefix = "/v1/auth/envoy";
// Traefik asks through an entry point of its own, which adds this to X-Forwarded-For.
constexpr std::string_view traefiks_own_hop = ", 127.0.0.1";

Failed missing_header(std::string_view name) {
  return bad_request(
      fmt::format("the proxy must send exactly one {} header; use its configuration from deploy/, "
                  "with every setting that its comments name",
                  name));
}

Result<std::string_view> sole_header(const HttpRequest& question, std::string_view name) {
  const std::string lower = lower_case(name);
  if (std::ranges::count(question.headers, lower, &Header::name) != 1) return missing_header(name);
  return question.header(lower).value_or("");
}

struct RequestLine {
  std::string_view method;
  std::string_view host;
  std::string_view target;
  MaybeFailed clients_fault{};
};

/// As nginx reads a Host header: the name ends at its first colon.
std::string_view without_port(std::string_view host) {
  return host.substr(0, host.find(':', host.starts_with('[') ? host.find(']') : 0));
}

// The URL is "$scheme://$http_host$request_uri", so all but its scheme is as the client wrote it.
Result<RequestLine> ingress_request_line(const HttpRequest& question) {
  const auto method = sole_header(question, "X-Original-Method");
  if (!method) return method.failure();
  const auto url = sole_header(question, "X-Original-URL");
  if (!url) return url.failure();
  if (url->find("://") == std::string_view::npos)
    return bad_request("X-Original-URL must be a whole URL, such as https://example.com/path");
  std::string_view rest = *url;
  take_until(rest, "://");
  const std::string_view authority = rest.substr(0, rest.find('/'));
  RequestLine line{*method, without_port(authority), rest.substr(authority.size())};
  // nginx allows these in a Host header, and a query with no path, so the path could start
  // anywhere.
  if (authority.find_first_of("?#") != std::string_view::npos)
    line.clients_fault = bad_request("the request's host cannot be told from its path");
  // A client that sends a whole URL is routed by that, whatever its Host header says.
  constexpr std::string_view routed_host = "host=";
  if (question.query().starts_with(routed_host))
    line.host = question.query().substr(routed_host.size());
  return line;
}

Result<RequestLine> original_request_line(const HttpRequest& question, Proxy proxy) {
  if (proxy == Proxy::envoy) {
    return RequestLine{question.method, question.header("host").value_or(""),
                       std::string_view(question.target).substr(envoy_prefix.size())};
  }
  if (proxy == Proxy::ingress_nginx) return ingress_request_line(question);
  const auto method = sole_header(question, "X-Forwarded-Method");
  if (!method) return method.failure();
  const auto target = sole_header(question, "X-Forwarded-Uri");
  if (!target) return target.failure();
  // An HTTP/1.0 client may name no host.
  if (!question.header("x-forwarded-host")) return RequestLine{*method, "", *target};
  const auto host = sole_header(question, "X-Forwarded-Host");
  if (!host) return host.failure();
  return RequestLine{*method, *host, *target};
}

}  // namespace

std::optional<Proxy> proxy_of(std::string_view path) {
  if (path == "/v1/auth/nginx") return Proxy::nginx;
  if (path == "/v1/auth/ingress-nginx") return Proxy::ingress_nginx;
  if (path == "/v1/auth/haproxy") return Proxy::haproxy;
  if (path == "/v1/auth/caddy") return Proxy::caddy;
  if (path == "/v1/auth/traefik") return Proxy::traefik;
  return path.starts_with(envoy_prefix) ? std::optional(Proxy::envoy) : std::nullopt;
}

Result<ForwardedRequest> read_forwarded(const HttpRequest& question, Proxy proxy,
                                        const ServerOptions& options, const RuleSet& rules,
                                        const OverrideTable& overrides) {
  std::string hops = forwarded_for(question);
  if (proxy == Proxy::traefik && hops.ends_with(traefiks_own_hop))
    hops.resize(hops.size() - traefiks_own_hop.size());
  const auto client = client_of(hops, question, options);
  if (!client) return client.failure();
  const auto line = original_request_line(question, proxy);
  if (!line) return line.failure();

  ForwardedRequest forwarded{{}, *client, line->clients_fault};
  if (forwarded.clients_fault) return forwarded;
  if (proxy == Proxy::traefik && !line->host.empty())
    forwarded.headers_to_restore = fmt::format("X-Forwarded-Host: {}\r\n", line->host);
  forwarded.clients_fault = add_attributes(
      {client->address.text(), line->method, line->host, line->target, question.headers}, rules,
      forwarded.request, &overrides);
  return forwarded;
}

}  // namespace ratewell::http
