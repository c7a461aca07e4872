#include "server/http/override_routes.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/query.hpp"
#include "base/text.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "rules/syntax/rate.hpp"
#include "server/http/admin_guard.hpp"
#include "server/http/replies.hpp"
#include "wire/json_fields.hpp"
#include "wire/override_json.hpp"

namespace ratewell::http {
namespace {

constexpr std::string_view overrides_route = "/v1/overrides";
constexpr std::int64_t usual_page_size = 100;
/// Also of an array of new ones, which Redis stores in one step.
constexpr std::int64_t largest_page_size = 1000;

using Changed = Result<std::vector<OverrideRecord>>;

std::string duration_of(const OverrideRecord& record) {
  if (record.ends == never_ends) return "until it is lifted";
  return "for " + describe_duration(record.ends - record.created);
}

/// The store may answer on another loop, and the connection belongs to this one.
OverrideStore::Done on_own_loop(
    const ConnectionContext& context, const IpAddress& peer, std::string attempt, Responder respond,
    std::function<HttpResponse(std::vector<OverrideRecord>&)> reply_to) {
  return [context, peer, attempt = std::move(attempt), respond = std::move(respond),
          reply_to = std::move(reply_to)](Changed changed) mutable {
    // Redis may have run it all the same.
    if (!changed && changed.failure().cause == Cause::store_unavailable)
      context.monitor.log_change(
          peer, fmt::format("tried to {}; {}", attempt, changed.failure().message));
    context.worker.scheduler().post([respond = std::move(respond), reply_to = std::move(reply_to),
                                     changed = std::move(changed)]() mutable {
      respond(changed ? reply_to(*changed) : failure_reply(changed.failure()));
    });
  };
}

Result<std::vector<NewOverride>> read_overrides(const boost::json::value& body,
                                                const Worker& worker) {
  const auto* array = body.if_array();
  const std::span<const boost::json::value> items =
      array != nullptr ? std::span(array->data(), array->size()) : std::span(&body, 1);
  if (std::ssize(items) > largest_page_size)
    return bad_request(fmt::format("one call sets at most {} overrides", largest_page_size));
  std::vector<NewOverride> overrides;
  for (std::size_t i = 0; i < items.size(); ++i) {
    auto read = override_from_json(items[i], worker.rules(), worker.overrides());
    if (!read)
      return array == nullptr
                 ? read.failure()
                 : bad_request(fmt::format("override {}: {}", i + 1, read.failure().message));
    if (std::optional<NewOverride>& unended = *read) overrides.push_back(std::move(*unended));
  }
  if (array == nullptr && overrides.empty()) return bad_request("'ends' has passed");
  if (auto failure = check_name_sets(overrides, worker.overrides())) return *failure;
  return overrides;
}

/// What is valid, and unlikely to match the requests that were meant.
std::vector<std::string> likely_mistakes(const boost::json::object& attributes,
                                         const RuleSet& rules) {
  constexpr std::array<std::string_view, 5> usual{"ip", "key", "method", "host", "path"};
  std::vector<std::string> warnings;
  for (const auto& [given, value] : attributes) {
    const std::string name = lower_case(given);
    if (!rules.reads(name) && std::ranges::count(usual, name) == 0 &&
        !name.starts_with("header.") && !name.starts_with("query."))
      warnings.push_back(
          fmt::format("no rule reads the attribute '{}', so check that requests carry it", name));
    if (value.is_string() && value.get_string().find('*') != std::string::npos)
      warnings.push_back(
          fmt::format("the * in '{}' is no wildcard here, and matches only itself", name));
  }
  return warnings;
}

HttpResponse list_overrides(const OverrideTable& table, const RuleSet& rules,
                            std::string_view query) {
  std::int64_t count = usual_page_size;
  std::int64_t before = never_ends.time_since_epoch().count();
  while (const auto parameter = take_parameter(query)) {
    const bool is_count = parameter->name == "count";
    if (!is_count && parameter->name != "after")
      return problem(
          Status::bad_request,
          fmt::format("unknown parameter {}; there are count and after", quote(parameter->name)));
    const auto number = parse_whole(parameter->name, parameter->value.value_or(""), 1,
                                    is_count ? largest_page_size : before);
    if (!number) return failure_reply(number.failure());
    (is_count ? count : before) = *number;
  }
  std::vector<SharedOverride> page = table.list(Time(Micros(before)), count + 1);
  boost::json::value next;
  if (std::ssize(page) > count) {
    page.pop_back();
    next = std::to_string(page.back()->created.time_since_epoch().count());
  }
  boost::json::array overrides;
  for (const SharedOverride& record : page) {
    overrides.push_back(to_json(*record, table));
    if (const auto misfit = misfit_of(*record, rules))
      overrides.back().as_object()["no_effect"] = misfit->message;
  }
  return private_json(
      {{"overrides", std::move(overrides)}, {"next", next}, {"total", table.counts().total}});
}

void lift_override(const ConnectionContext& context, std::string_view text, const IpAddress& peer,
                   Responder respond) {
  const auto id = parse_override_id(text);
  if (!id) return respond(failure_reply(no_such_override(text)));
  context.override_store.lift(
      *id, on_own_loop(context, peer, "lift override " + text_of(*id), std::move(respond),
                       [context, peer](std::vector<OverrideRecord>& lifted) {
                         context.monitor.log_change(
                             peer, fmt::format("lifted override {}: {}", text_of(lifted[0].id),
                                               describe(lifted[0].summary())));
                         return private_json(to_json(lifted[0], context.worker.overrides()));
                       }));
}

}  // namespace

bool is_overrides_route(std::string_view path) {
  return path.starts_with(overrides_route) &&
         (path.size() == overrides_route.size() || path[overrides_route.size()] == '/');
}

void set_overrides(const ConnectionContext& context, const boost::json::value& body,
                   const IpAddress& peer, Responder respond) {
  auto overrides = read_overrides(body, context.worker);
  if (!overrides) return respond(failure_reply(overrides.failure()));
  if (overrides->empty()) return respond(private_json({{"set", 0}}));
  std::string attempt =
      body.is_array() ? "import overrides" : "set " + describe(overrides->front().record.summary());
  boost::json::value warnings = boost::json::value_from(
      likely_mistakes(object_in(body, "attributes"), context.worker.rules()));
  context.override_store.put(
      std::move(*overrides),
      on_own_loop(context, peer, std::move(attempt), std::move(respond),
                  [context, peer, warnings = std::move(warnings),
                   is_array = body.is_array()](std::vector<OverrideRecord>& stored) {
                    if (is_array) {
                      context.monitor.log_change(
                          peer, fmt::format("imported overrides: {}", stored.size()));
                      return private_json({{"set", stored.size()}});
                    }
                    const OverrideRecord& record = stored[0];
                    context.monitor.log_change(
                        peer, fmt::format("set override {}: {}, {}{}{}", text_of(record.id),
                                          describe(record.summary()), duration_of(record),
                                          record.note.empty() ? "" : "; note: ", record.note));
                    boost::json::object json = to_json(record, context.worker.overrides());
                    if (!warnings.as_array().empty()) json["warnings"] = warnings;
                    return private_json(json);
                  }));
}

void serve_overrides(const ConnectionContext& context, const HttpRequest& request,
                     const IpAddress& peer, Responder respond) {
  const bool names_one = request.path() != overrides_route;
  if (names_one && request.method != "DELETE") return respond(wrong_method(request, "DELETE"));
  if (!names_one && request.method != "POST" && !request.only_reads())
    return respond(wrong_method(request, "GET, HEAD, POST"));
  if (const auto refusal = admin_refusal(context.access, request)) return respond(*refusal);

  if (names_one)
    return lift_override(context, request.path().substr(overrides_route.size() + 1), peer,
                         std::move(respond));
  if (request.only_reads()) {
    // An empty list would pass for the truth, and might overwrite a saved one.
    if (!context.override_store.has_loaded())
      return respond(
          failure_reply({Cause::store_unavailable,
                         "this server has not been able to read the overrides from Redis yet"}));
    return respond(
        list_overrides(context.worker.overrides(), context.worker.rules(), request.query()));
  }
  if (!request.query().empty())
    return respond(problem(Status::bad_request, "send the override as a JSON body, with no query"));
  const auto body = parse_json(request.body);
  body ? set_overrides(context, *body, peer, std::move(respond))
       : respond(failure_reply(body.failure()));
}

}  // namespace ratewell::http
