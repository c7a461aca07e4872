#include "server/http/replies.hpp"

#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "server/http/rate_limit_headers.hpp"
#include "wire/decision_json.hpp"

namespace ratewell::http {
namespace {

// Written by hand, since a flood is made of these. Names of limits need no escaping.
std::string quota_exceeded(const Decision& decision) {
  std::vector<std::string_view> violated;
  for (const LimitDecision& limit : decision.limits) {
    if (!limit.allowed() && !limit.shadow) violated.push_back(limit.name);
  }
  return fmt::format(
      R"({{"type":"https://iana.org/assignments/http-problem-types#quota-exceeded",)"
      R"("title":"Too Many Requests","status":429,"violated-policies":[{0}{1}{0}]{2}}})"
      "\n",
      violated.empty() ? "" : "\"", fmt::join(violated, R"(",")"),
      decision.is_blocked ? R"(,"reason":"blocked")" : "");
}

}  // namespace

HttpResponse private_reply(std::string_view type, std::string body) {
  return {Status::ok,
          "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
          "Content-Security-Policy: default-src 'self'; img-src data:; base-uri 'none'; "
          "form-action 'none'; frame-ancestors 'none'\r\n",
          type, std::move(body)};
}

HttpResponse private_json(const boost::json::object& body) {
  return private_reply(json_type, boost::json::serialize(body) + '\n');
}

HttpResponse wrong_method(const HttpRequest& request, std::string_view allowed) {
  return problem(Status::method_not_allowed,
                 fmt::format("{} takes {}, not {}", request.path(), allowed, quote(request.method)),
                 fmt::format("Allow: {}\r\n", allowed));
}

HttpResponse no_such_route(const HttpRequest& request) {
  return problem(Status::not_found, fmt::format("there is no route {}; /openapi.json lists them",
                                                quote(request.path())));
}

HttpResponse failure_reply(const Failed& failure) {
  switch (failure.cause) {
    case Cause::bad_request:
      return problem(Status::bad_request, failure.message);
    case Cause::conflict:
      return problem(Status::conflict, failure.message);
    case Cause::not_found:
      return problem(Status::not_found, failure.message);
    case Cause::foreign_state:
      return problem(Status::internal_error, failure.message);
    case Cause::store_unavailable:
    case Cause::overloaded:
    case Cause::store_full:
    case Cause::deadline_exceeded:
      break;
  }
  return problem(Status::unavailable, failure.message, "Retry-After: 1\r\n");
}

const HttpResponse& api_reply(Operation operation, const Decision& decision, HeaderStyle style) {
  static thread_local HttpResponse reply;
  if (const Failed* failure = decision.failure()) return reply = failure_reply(*failure);
  const bool is_denial = checks(operation) && !decision.allowed();
  reply.status = is_denial ? Status::too_many_requests : Status::ok;
  write_rate_limit_headers(reply.headers, decision, style, /*with_retry_after=*/is_denial);
  reply.content_type = json_type;
  reply.body.clear();
  append_json(reply.body, decision);
  reply.body += '\n';
  return reply;
}

HttpResponse forward_auth_reply(Proxy proxy, const Decision& decision, HeaderStyle style) {
  if (const Failed* failure = decision.failure()) {
    // The proxy relays this to the public, whom our Redis keys and flags do not concern.
    const bool is_theirs = failure->cause == Cause::bad_request;
    return failure_reply(
        {failure->cause, is_theirs ? failure->message : "the rate limiter could not decide"});
  }
  std::string headers;
  write_rate_limit_headers(headers, decision, style, /*with_retry_after=*/true);
  if (uses_auth_request(proxy)) {
    // By this, the configuration tells our 403 from that of another auth_request.
    headers +=
        decision.allowed() ? "Ratewell-Verdict: allowed\r\n" : "Ratewell-Verdict: denied\r\n";
  }
  if (decision.allowed()) return {Status::ok, std::move(headers)};
  // nginx turns a 429 into a 500, and drops its connection to us after a reply with a body.
  if (uses_auth_request(proxy)) return {Status::forbidden, std::move(headers)};
  return {Status::too_many_requests, std::move(headers), problem_type, quota_exceeded(decision)};
}

}  // namespace ratewell::http
