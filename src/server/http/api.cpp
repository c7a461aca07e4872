#include "server/http/api.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "server/http/rate_limit_headers.hpp"
#include "wire/decision_json.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::http {
namespace {

constexpr std::string_view json_type = "application/json";

Result<Request> read_request(const HttpRequest& request) {
  if (request.body.empty()) return parse_query(request.query());
  if (!request.query().empty()) {
    return bad_request("send the request as a JSON body or as the query, not both");
  }
  auto parsed = parse_request_json(request.body);
  if (!parsed) return parsed.failure();
  return std::move(parsed->request);
}

HttpResponse to_response(const Failed& failure) {
  switch (failure.cause) {
    case Cause::bad_request:
      return problem(Status::bad_request, failure.message);
    case Cause::foreign_state:
      return problem(Status::internal_error, failure.message);
    case Cause::store_unavailable:
    case Cause::overloaded:
    case Cause::store_full:
      break;
  }
  return problem(Status::unavailable, failure.message, "Retry-After: 1\r\n");
}

HttpResponse to_response(Operation operation, const Decision& decision) {
  if (const Failed* failure = decision.failure()) return to_response(*failure);
  HttpResponse response{Status::ok, rate_limit_headers(decision), json_type,
                        to_json(decision) + '\n'};
  if (operation == Operation::check && !decision.allowed()) {
    response.status = Status::too_many_requests;
    response.headers += retry_after_header(decision);
  }
  return response;
}

HttpResponse wrong_method(const HttpRequest& request, std::string_view allowed) {
  return problem(Status::method_not_allowed,
                 fmt::format("{} takes {}, not {}", request.path(), allowed, quote(request.method)),
                 fmt::format("Allow: {}\r\n", allowed));
}

}  // namespace

void Api::handle(const HttpRequest& request, Responder respond) const {
  constexpr std::string_view version = "/v1/";
  const std::string_view path = request.path();
  if (path.starts_with(version)) {
    if (const auto operation = parse_operation(path.substr(version.size()))) {
      return decide(*operation, request, std::move(respond));
    }
  }
  if (path == "/healthz") {
    const bool reads = request.method == "GET" || request.method == "HEAD";
    return respond(reads ? health() : wrong_method(request, "GET, HEAD"));
  }
  respond(problem(Status::not_found,
                  fmt::format("there is no route {}; try POST /v1/check", quote(path))));
}

void Api::decide(Operation operation, const HttpRequest& request, Responder respond) const {
  if (request.method != "POST") return respond(wrong_method(request, "POST"));
  if (operation == Operation::refund || operation == Operation::reset) {
    if (auto refusal = guard_.refusal(request)) return respond(std::move(*refusal));
  }
  const auto asked = read_request(request);
  if (!asked) return respond(to_response(asked.failure()));
  engine_.submit(operation, *asked,
                 [this, operation, respond = std::move(respond)](const Decision& decision) {
                   skip_log_.note(decision);
                   respond(to_response(operation, decision));
                 });
}

// Always 200: a degraded limiter still answers, and restarting it would lose what it remembers.
HttpResponse Api::health() const {
  const auto problems = backend_.health().problems();
  return {
      Status::ok, "", json_type,
      fmt::format(R"({{"status":"{}","store":{{"kind":"{}","problems":{}}},"warnings":{}}})"
                  "\n",
                  problems.empty() ? "ok" : "degraded", backend_.is_redis() ? "redis" : "memory",
                  json_strings(problems), json_strings(backend_.health().warnings()))};
}

}  // namespace ratewell::http
