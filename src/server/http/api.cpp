#include "server/http/api.hpp"

#include <utility>

#include <boost/json/serialize.hpp>

#include "rules/subject_label.hpp"
#include "server/dashboard/routes.hpp"
#include "server/envoy/service.hpp"
#include "server/http/admin_guard.hpp"
#include "server/http/batch.hpp"
#include "server/http/override_routes.hpp"
#include "server/http/replies.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::http {
namespace {

Result<Request> read_request(const HttpRequest& request, Operation operation) {
  if (request.body.empty()) return parse_query(request.query(), operation);
  if (!request.query().empty()) {
    return bad_request("send the request as a JSON body or as the query, not both");
  }
  auto parsed = parse_request_json(request.body);
  if (!parsed) return parsed.failure();
  return std::move(parsed->request);
}

void refuse(const ConnectionContext& context, const Failed& failure, const Responder& respond) {
  context.worker.count_unreadable(failure);
  respond(failure_reply(failure));
}

void reset_and_log(const ConnectionContext& context, const Request& asked, const IpAddress& peer,
                   Responder respond) {
  Worker& worker = context.worker;
  worker.decide_plan(
      Operation::reset,
      [&](Plan& plan) {
        return resolve(worker.rules(), worker.digester(), Operation::reset, asked, plan,
                       &worker.overrides());
      },
      [context, peer, respond = std::move(respond)](const Decision& decision, const Plan& plan) {
        for (const PlannedCharge& planned : plan.charges) {
          context.monitor.log_reset(peer,
                                    label_of(planned.subject, planned.charge.subject,
                                             planned.charge.limit, context.worker.rules()),
                                    decision);
        }
        respond(api_reply(Operation::reset, decision, context.options.headers));
      });
}

void decide(const ConnectionContext& context, Operation operation, const HttpRequest& request,
            const IpAddress& peer, Responder respond) {
  if (request.method != "POST") return respond(wrong_method(request, "POST"));
  if (operation == Operation::refund || operation == Operation::reset) {
    if (const auto refusal = admin_refusal(context.access, request)) return respond(*refusal);
  }
  const auto asked = read_request(request, operation);
  if (!asked) return refuse(context, asked.failure(), respond);
  // Applications reset all the time, as after a login. Only a person's, from a page, is logged.
  if (operation == Operation::reset && request.header("origin"))
    return reset_and_log(context, *asked, peer, std::move(respond));
  context.worker.decide(
      operation, *asked, context.worker.trace_of(request),
      [context, operation, respond = std::move(respond)](const Decision& decision) {
        respond(api_reply(operation, decision, context.options.headers));
      });
}

void warn_of_unlisted_proxy(const ConnectionContext& context, const ClientAddress& client) {
  using enum ClientAddress::Looks;
  using enum CdnDetector::Finding;
  constexpr std::string_view of_a_cdn =
      "nearly every request seems to come through a CDN that is taken for the client, so its users "
      "share quotas; check that --client-header names a header that it sends, and that "
      "--client-header-from has its ranges";
  Notices& notices = context.monitor.notices;
  const auto cdn = context.worker.cdn_detector().note(client.address, client.looks == like_a_cdn);
  if (cdn == many_senders) notices.warn(of_a_cdn);
  if (cdn == few_senders) notices.warn_once(of_a_cdn);
  if (client.looks != like_a_load_balancer) return;
  notices.warn(
      "a client's address in X-Forwarded-For is private and has others before it; if that is a "
      "load balancer, everyone behind it shares one quota until --trusted-proxy lists both it and "
      "the proxy that asks");
}

void forward_auth(const ConnectionContext& context, Proxy proxy, const HttpRequest& question,
                  const IpAddress& peer, Responder respond) {
  auto forwarded =
      peer.is_in_any(context.options.trusted_proxies)
          ? read_forwarded(question, proxy, context.options, context.worker.rules(),
                           context.worker.overrides())
          : bad_request("only a trusted proxy may ask; add its address to --trusted-proxy");
  if (!forwarded) {
    // nginx shows nobody the body of our reply.
    context.monitor.notices.warn("forward auth refused a request: " + forwarded.failure().message);
    return refuse(context, forwarded.failure(), respond);
  }
  warn_of_unlisted_proxy(context, forwarded->client);
  if (const MaybeFailed& fault = forwarded->clients_fault) return refuse(context, *fault, respond);
  forwarded->request.max_delay = context.options.max_delay;
  context.worker.decide(
      Operation::check, forwarded->request, context.worker.trace_of(question),
      [context, proxy, to_restore = std::move(forwarded->headers_to_restore),
       respond = std::move(respond)](const Decision& decision) {
        HttpResponse reply = forward_auth_reply(proxy, decision, context.options.headers);
        if (reply.status == Status::ok) reply.headers += to_restore;
        context.worker.hold(decision.delay(),
                            [respond, reply = std::move(reply)]() { respond(reply); });
      });
}

void ask_as_envoy(const ConnectionContext& context, const HttpRequest& request, Responder respond) {
  if (request.method != "POST") return respond(wrong_method(request, "POST"));
  const auto question = envoy::request_from_json(request.body);
  if (!question) return refuse(context, question.failure(), respond);
  if (envoy::gives_capacity_back(*question)) {
    if (const auto refusal = admin_refusal(context.access, request)) return respond(*refusal);
  }
  envoy::should_rate_limit(
      context.worker, context.options, *question, context.worker.trace_of(request), Instant::max(),
      [respond = std::move(respond)](const Result<envoy::Response>& answer) {
        if (!answer) return respond(failure_reply(answer.failure()));
        const bool is_over = answer->overall_code() == envoy::Response::OVER_LIMIT;
        respond({is_over ? Status::too_many_requests : Status::ok, "", json_type,
                 envoy::to_json(*answer)});
      });
}

HttpResponse report_readiness(const ConnectionContext& context) {
  StopNotice& notice = context.monitor.stop_notice;
  notice.note_check(context.worker.scheduler().now());
  if (notice.is_given()) return {Status::unavailable, "", "text/plain", "stopping"};
  return {Status::ok, "", "text/plain", "OK"};
}

HttpResponse describe_server(const ConnectionContext& context, const HttpRequest& request) {
  const std::string_view path = request.path();
  if (path != "/healthz" && path != "/healthcheck" && path != "/metrics" &&
      path != "/openapi.json") {
    return no_such_route(request);
  }
  if (!request.only_reads()) return wrong_method(request, "GET, HEAD");
  if (path == "/healthcheck") return report_readiness(context);
  if (path == "/metrics")
    return {Status::ok, "", "text/plain; version=0.0.4", context.monitor.metrics_text()};
  if (path == "/openapi.json") return {Status::ok, "", json_type, std::string(openapi_document)};
  // Health is always 200: a degraded limiter still answers, and a restart would lose what it knows.
  const auto health = context.monitor.health(!admin_refusal(context.access, request));
  return {Status::ok, "", json_type, boost::json::serialize(health) + '\n'};
}

}  // namespace

// Routes are matched as they were sent. Resolving ".." would let the client's path, which Envoy
// appends to its route, reach the others.
void handle(const ConnectionContext& context, const HttpRequest& request, const IpAddress& peer,
            Responder respond) {
  constexpr std::string_view version = "/v1/";
  const std::string_view path = request.path();
  if (const auto operation =
          parse_operation(path.starts_with(version) ? path.substr(version.size()) : "")) {
    return decide(context, *operation, request, peer, std::move(respond));
  }
  if (path == batch_route) return serve_batch(context, request, std::move(respond));
  if (is_overrides_route(path)) return serve_overrides(context, request, peer, std::move(respond));
  if (const auto proxy = proxy_of(path))
    return forward_auth(context, *proxy, request, peer, std::move(respond));
  if (path == "/json") return ask_as_envoy(context, request, std::move(respond));
  if (context.options.has_dashboard && is_dashboard_route(path)) {
    return serve_dashboard(context, request, peer, std::move(respond));
  }
  respond(describe_server(context, request));
}

}  // namespace ratewell::http
