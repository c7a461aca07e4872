#include "server/dashboard/subject_routes.hpp"

#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "limiter/refused_hits.hpp"
#include "rules/envoy/resolve.hpp"
#include "rules/overrides/matched_overrides.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "rules/request/canonical.hpp"
#include "rules/subject_label.hpp"
#include "server/dashboard/subject_handle.hpp"
#include "server/http/override_routes.hpp"
#include "server/http/replies.hpp"
#include "wire/decision_json.hpp"
#include "wire/json_fields.hpp"
#include "wire/override_json.hpp"

namespace ratewell::http {
namespace {

constexpr std::size_t most_peeks = 100;

/// Shared, since a call points into it until it ends.
Result<std::shared_ptr<const SubjectHandle>> handle_from(const boost::json::value& json,
                                                         const Worker& worker) {
  auto handle = read_handle(json, worker.rules(), worker.overrides());
  if (!handle) return handle.failure();
  return std::make_shared<const SubjectHandle>(std::move(*handle));
}

/// Returns the overrides that it has taken into account.
std::vector<SharedOverride> plan_for(const SubjectHandle& handle, Operation operation,
                                     const OverrideTable& table, Plan& plan) {
  PlannedCharge& planned = plan.charges.emplace_back(
      Charge{handle.state_name, handle.digest, {handle.quota, 1}}, handle.name);
  static const Limit envoys{.name = "@envoy", .quota = {}, .per = {{"ip"}}};
  const Limit& rule = handle.rule != nullptr ? *handle.rule : envoys;
  planned.charge.on_store_failure = rule.on_store_failure;
  if (rule.lockout) planned.lockout = &*rule.lockout;
  if (!handle.whom) return {};

  const MatchedOverrides matched(table, *handle.whom, handle.parts);
  if (decides(operation)) plan.block = matched.block_under(rule);
  planned.is_blocked = plan.block.by != nullptr;
  if (const OverrideRecord* exception = matched.exception_under(rule);
      exception != nullptr && exception->action == OverrideAction::rate) {
    if (const auto quota = overridden_quota(*exception, handle.quota, rule.burst))
      planned.charge.demand.quota = *quota;
  }
  std::vector<SharedOverride> bearing = matched.all_under(rule);
  if (handle.rule == nullptr)
    std::erase_if(bearing,
                  [](const SharedOverride& each) { return each->action != OverrideAction::block; });
  return bearing;
}

/// Gathers the states, and replies when the last has come.
struct PeekReply {
  Responder respond;
  boost::json::array states;
  std::size_t missing;
  bool is_degraded = false;

  void set(std::size_t position, boost::json::value state) {
    states[position] = std::move(state);
    if (--missing == 0) respond(private_json({{"degraded", is_degraded}, {"states", states}}));
  }
};

void peek_subject(Worker& worker, const std::shared_ptr<const SubjectHandle>& handle,
                  const std::shared_ptr<PeekReply>& reply, std::size_t position) {
  const auto overrides = std::make_shared<boost::json::array>();
  worker.decide_plan(
      Operation::peek,
      [&](Plan& plan) {
        for (const SharedOverride& record :
             plan_for(*handle, Operation::peek, worker.overrides(), plan))
          overrides->push_back(to_json(*record, worker.overrides()));
        return MaybeFailed();
      },
      [handle, reply, position, overrides](const Decision& decision, const Plan& /*plan*/) {
        if (decision.limits.empty()) return reply->set(position, nullptr);
        boost::json::value state = boost::json::parse(to_json(decision)).at("limits").at(0);
        state.as_object()["overrides"] = *overrides;
        reply->is_degraded = reply->is_degraded || decision.degraded;
        reply->set(position, std::move(state));
      });
}

}  // namespace

void peek_subjects(const ConnectionContext& context, const boost::json::value& body,
                   const IpAddress& /*peer*/, const Responder& respond) {
  const boost::json::array& handles = array_in(body, "handles");
  if (handles.empty() || handles.size() > most_peeks)
    return respond(
        problem(Status::bad_request, fmt::format("'handles' lists 1 to {}", most_peeks)));
  const auto reply = std::make_shared<PeekReply>(
      PeekReply{respond, boost::json::array(handles.size()), handles.size()});
  for (std::size_t i = 0; i < handles.size(); ++i) {
    const auto handle = handle_from(handles[i], context.worker);
    handle ? peek_subject(context.worker, *handle, reply, i) : reply->set(i, nullptr);
  }
}

void reset_subject(const ConnectionContext& context, const boost::json::value& body,
                   const IpAddress& peer, const Responder& respond) {
  const auto read = handle_from(field_in(body, "handle"), context.worker);
  if (!read) return respond(failure_reply(read.failure()));
  context.worker.decide_plan(
      Operation::reset,
      [&](Plan& plan) {
        plan_for(**read, Operation::reset, context.worker.overrides(), plan);
        if ((*read)->state_name == envoy::state_name)
          plan.charges.emplace_back(on_refused_hits(plan.charges[0].charge), (*read)->name);
        return MaybeFailed();
      },
      [context, peer, handle = *read, respond](Decision decision, const Plan& /*plan*/) {
        // Refused hits are no limit of their own.
        if (decision.limits.size() > 1) decision.limits.pop_back();
        context.monitor.log_reset(peer, handle->label, decision);
        respond(api_reply(Operation::reset, decision, HeaderStyle::none));
      });
}

void reveal_subject(const ConnectionContext& context, const boost::json::value& body,
                    const IpAddress& peer, const Responder& respond) {
  const auto read = handle_from(field_in(body, "handle"), context.worker);
  if (!read) return respond(failure_reply(read.failure()));
  const SubjectHandle& handle = **read;
  TopSubjects::Rows rows = context.monitor.top_subjects(context.worker.scheduler().now());
  for (const TopSubjects::Row& row : rows[handle.name] | std::views::join) {
    if (row.seen->digest != handle.digest) continue;
    boost::json::object attributes;
    for (const auto& [name, value] : attributes_of(row.seen->subject, row.seen->state_name))
      attributes[readable(name)] = readable(value);
    context.monitor.log_change(peer,
                               fmt::format("revealed {} under {}", handle.label, handle.name));
    return respond(private_json({{"attributes", attributes}, {"is_cut", !row.seen->is_whole}}));
  }
  respond(problem(Status::not_found,
                  "this server has not seen that subject lately, so it does not know its values"));
}

void override_subject(const ConnectionContext& context, const boost::json::value& body,
                      const IpAddress& peer, const Responder& respond) {
  const auto handle = handle_from(field_in(body, "handle"), context.worker);
  if (!handle) return respond(failure_reply(handle.failure()));
  const std::optional<Selector>& whom = (*handle)->whom;
  if (!whom) return respond(problem(Status::bad_request, "no override can name that subject"));
  boost::json::object request = body.as_object();
  request.erase("handle");
  request.erase("everywhere");
  request["match"] = to_json(*whom, context.worker.overrides());
  if (field_in(body, "everywhere") != true) request["limit"] = (*handle)->state_name;
  set_overrides(context, request, peer, respond);
}

}  // namespace ratewell::http
