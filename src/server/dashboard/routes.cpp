#include "server/dashboard/routes.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "pages/pages.hpp"
#include "server/dashboard/rules_json.hpp"
#include "server/dashboard/subject_routes.hpp"
#include "server/http/admin_guard.hpp"
#include "server/http/replies.hpp"
#include "wire/json_fields.hpp"

namespace ratewell::http {
namespace {

struct SubjectRoute {
  std::string_view path;
  decltype(&peek_subjects) serve;
};

constexpr std::array<SubjectRoute, 4> subject_routes{{{"/dashboard/peek", peek_subjects},
                                                      {"/dashboard/reset", reset_subject},
                                                      {"/dashboard/reveal", reveal_subject},
                                                      {"/dashboard/override", override_subject}}};

}  // namespace

bool is_dashboard_route(std::string_view path) {
  return path == "/" || path.starts_with("/dashboard/");
}

void serve_dashboard(const ConnectionContext& context, const HttpRequest& request,
                     const IpAddress& peer, Responder respond) {
  const std::string_view path = request.path();
  const auto* action = std::ranges::find(subject_routes, path, &SubjectRoute::path);
  const bool acts = action != subject_routes.end();
  if (acts && request.method != "POST") return respond(wrong_method(request, "POST"));
  if (!acts && !request.only_reads()) return respond(wrong_method(request, "GET, HEAD"));
  if (path == "/")
    return respond(private_reply("text/html; charset=utf-8", std::string(pages::dashboard)));
  for (const pages::File& file : pages::assets()) {
    if (path.substr(std::string_view("/dashboard/").size()) != file.name) continue;
    return respond(
        private_reply(file.name.ends_with(".css") ? "text/css; charset=utf-8" : "text/javascript",
                      std::string(file.content)));
  }
  if (const auto refusal = admin_refusal(context.access, request)) return respond(*refusal);
  if (acts) {
    const auto body = parse_json(request.body);
    return body ? action->serve(context, *body, peer, respond)
                : respond(failure_reply(body.failure()));
  }
  if (path == "/dashboard/live") {
    // The answer comes on another loop, and the connection belongs to this one.
    return context.fleet.describe([&scheduler = context.worker.scheduler(),
                                   respond = std::move(respond)](std::string json) mutable {
      scheduler.post([respond = std::move(respond), json = std::move(json)] {
        respond(private_reply(json_type, json));
      });
    });
  }
  if (path != "/dashboard/rules") return respond(no_such_route(request));
  respond(private_reply(json_type, rules_json(*context.monitor.rules().rules)));
}

}  // namespace ratewell::http
