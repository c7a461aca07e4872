#include "server/dashboard/routes.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "pages/pages.hpp"
#include "server/dashboard/data.hpp"
#include "server/http/admin_guard.hpp"
#include "server/http/replies.hpp"

namespace ratewell::http {
namespace {

/// By its id, so that an operator can free a subject whose values are masked.
void act_on_denied(const ConnectionContext& context, Operation operation, std::string_view id,
                   Responder respond) {
  auto entries = context.monitor.denied_most(context.worker.scheduler().now());
  const auto found = std::ranges::find(entries, id, id_of);
  if (found == entries.end()) {
    return respond(problem(Status::not_found, "that subject is no longer among the denied"));
  }
  const auto note = std::make_shared<DeniedSubjects::Note>(std::move(found->note));
  const auto make_plan = [&](Plan& plan) {
    PlannedCharge& planned = plan.charges.emplace_back(
        Charge{note->state_name, note->digest, {note->quota, 1}}, note->name);
    const Limit* rule = context.worker.rules().find(note->state_name);
    if (rule != nullptr && rule->lockout) planned.lockout = &*rule->lockout;
    return MaybeFailed();
  };
  context.worker.decide_plan(operation, make_plan,
                             [note, operation, respond = std::move(respond)](
                                 const Decision& decision, const Plan& /*plan*/) {
                               respond(api_reply(operation, decision, HeaderStyle::none));
                             });
}

}  // namespace

bool is_dashboard_route(std::string_view path) {
  return path == "/" || path.starts_with("/dashboard/");
}

void serve_dashboard(const ConnectionContext& context, const HttpRequest& request,
                     Responder respond) {
  const std::string_view path = request.path();
  const bool acts = path == "/dashboard/peek" || path == "/dashboard/reset";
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
    return act_on_denied(context, path.ends_with("peek") ? Operation::peek : Operation::reset,
                         request.query(), std::move(respond));
  }
  if (path == "/dashboard/live") {
    return respond(
        private_reply(json_type, live_json(context.monitor, context.worker.scheduler().now())));
  }
  if (path != "/dashboard/rules") return respond(no_such_route(request));
  respond(private_reply(json_type, rules_json(*context.monitor.rules().rules)));
}

}  // namespace ratewell::http
