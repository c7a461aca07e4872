#include "server/http/api.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "server/http/replies.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::http {
namespace {

Result<Request> read_request(const HttpRequest& request) {
  if (request.body.empty()) return parse_query(request.query());
  if (!request.query().empty()) {
    return bad_request("send the request as a JSON body or as the query, not both");
  }
  auto parsed = parse_request_json(request.body);
  if (!parsed) return parsed.failure();
  return std::move(parsed->request);
}

HttpResponse wrong_method(const HttpRequest& request, std::string_view allowed) {
  return problem(Status::method_not_allowed,
                 fmt::format("{} takes {}, not {}", request.path(), allowed, quote(request.method)),
                 fmt::format("Allow: {}\r\n", allowed));
}

}  // namespace

// Routes are matched as they were sent. Resolving ".." would let the client's path, which Envoy
// appends to its route, reach the others.
void Api::handle(const HttpRequest& request, const IpAddress& peer, Responder respond) const {
  constexpr std::string_view version = "/v1/";
  const std::string_view path = request.path();
  if (const auto operation =
          parse_operation(path.starts_with(version) ? path.substr(version.size()) : "")) {
    return decide(*operation, request, std::move(respond));
  }
  if (const auto proxy = proxy_of(path))
    return forward_auth(*proxy, request, peer, std::move(respond));
  respond(describe_server(request));
}

void Api::decide(Operation operation, const HttpRequest& request, Responder respond) const {
  if (request.method != "POST") return respond(wrong_method(request, "POST"));
  if (operation == Operation::refund || operation == Operation::reset) {
    if (auto refusal = guard_.refusal(request)) return respond(std::move(*refusal));
  }
  const auto asked = read_request(request);
  if (!asked) {
    worker_.count_unreadable(asked.failure());
    return respond(failure_reply(asked.failure()));
  }
  worker_.decide(operation, *asked,
                 [this, operation, respond = std::move(respond)](const Decision& decision) {
                   respond(api_reply(operation, decision, options_.headers));
                 });
}

void Api::forward_auth(Proxy proxy, const HttpRequest& question, const IpAddress& peer,
                       Responder respond) const {
  auto forwarded =
      peer.is_in_any(options_.trusted_proxies)
          ? read_forwarded(question, proxy, options_.trusted_proxies, worker_.rules())
          : bad_request("only a trusted proxy may ask; add its address to --trusted-proxy");
  if (!forwarded) {
    worker_.count_unreadable(forwarded.failure());
    // nginx shows nobody the body of our reply.
    monitor_.notices.warn("forward auth refused a request: " + forwarded.failure().message);
    return respond(failure_reply(forwarded.failure()));
  }
  if (forwarded->hints_at_unlisted_proxy) {
    monitor_.notices.warn(
        "a client's address in X-Forwarded-For is private and has others before it; if that is a "
        "load "
        "balancer, everyone behind it shares one quota until you add it to --trusted-proxy");
  }
  forwarded->request.max_delay = options_.max_delay;
  worker_.decide(Operation::check, forwarded->request,
                 [this, proxy, respond = std::move(respond)](const Decision& decision) {
                   HttpResponse reply = forward_auth_reply(proxy, decision, options_.headers);
                   if (decision.delay() == Millis::zero()) return respond(std::move(reply));
                   worker_.hold(decision.delay(),
                                [respond, reply = std::move(reply)] { respond(reply); });
                 });
}

HttpResponse Api::describe_server(const HttpRequest& request) const {
  const std::string_view path = request.path();
  if (path != "/healthz" && path != "/metrics" && path != "/openapi.json") {
    return problem(Status::not_found,
                   fmt::format("there is no route {}; /openapi.json lists them", quote(path)));
  }
  if (request.method != "GET" && request.method != "HEAD")
    return wrong_method(request, "GET, HEAD");
  if (path == "/metrics")
    return {Status::ok, "", "text/plain; version=0.0.4", monitor_.metrics_text()};
  // Health is always 200: a degraded limiter still answers, and a restart would lose what it knows.
  return {Status::ok, "", json_type,
          path == "/healthz" ? monitor_.health_json() : std::string(openapi_document)};
}

}  // namespace ratewell::http
