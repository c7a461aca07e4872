#include "server/envoy/service.hpp"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.hpp"
#include "limiter/envoy_call.hpp"
#include "rules/envoy/resolve.hpp"
#include "server/http/rate_limit_headers.hpp"

namespace ratewell::envoy {
namespace {

namespace v3 = ::envoy::service::ratelimit::v3;

constexpr std::uint32_t most_on_the_wire = std::numeric_limits<std::uint32_t>::max();

std::uint32_t on_the_wire(Wide amount) {
  return static_cast<std::uint32_t>(std::min<Wide>(amount, most_on_the_wire));
}

Result<Descriptor> read_descriptor(const v3::RateLimitDescriptor& message, Amount default_cost) {
  Descriptor descriptor{
      .entries = {}, .cost = default_cost, .is_refund = message.is_negative_hits()};
  descriptor.entries.reserve(message.entries_size());
  for (const v3::KeyValue& entry : message.entries())
    descriptor.entries.emplace_back(entry.key(), entry.value());
  if (message.has_hits_addend()) {
    descriptor.cost =
        static_cast<Amount>(std::min<std::uint64_t>(message.hits_addend().value(), max_amount + 1));
  }
  if (!message.has_limit()) return descriptor;
  const auto* unit =
      std::ranges::find(units, static_cast<int>(message.limit().unit()), &Unit::number);
  if (unit == units.end()) return bad_request("a descriptor's limit needs a unit, such as MINUTE");
  descriptor.own_limit = aligned_window(message.limit().requests_per_unit(), *unit);
  return descriptor;
}

Result<Resolution> resolve_request(const Worker& worker, const RateLimitRequest& request,
                                   Millis max_delay) {
  DescriptorRequest asked{request.domain(), {}, max_delay};
  for (const v3::RateLimitDescriptor& message : request.descriptors()) {
    auto descriptor = read_descriptor(message, std::max(request.hits_addend(), 1U));
    if (!descriptor) return descriptor.failure();
    asked.descriptors.push_back(std::move(*descriptor));
  }
  return resolve(worker.envoy_config(), worker.rules(), worker.digester(), asked,
                 &worker.overrides());
}

/// The protocol has only whole units, so any other period is scaled up to the next.
void write_limit(v3::RateLimit& out, const Quota& quota, std::string_view name) {
  const auto* unit =
      std::min(std::ranges::lower_bound(units, quota.period, {}, &Unit::length), &units.back());
  out.set_unit(static_cast<v3::Unit>(unit->number));
  const std::uint32_t count =
      on_the_wire(Wide(quota.count) * unit->length.count() / quota.period.count());
  // Zeros are left unset, as proto3 would leave them out.
  if (count > 0) out.set_requests_per_unit(count);
  if (!name.empty()) out.set_name(std::string(name));
}

void write_status(Response::DescriptorStatus& status, const Match& match, const Plan& plan,
                  std::span<const LimitDecision* const> limits) {
  status.set_code(Response::OK);
  if (match.is_unlimited) status.set_limit_remaining(most_on_the_wire);
  if (match.charges.empty()) return;
  const auto is_shadow = [&](std::size_t i) { return plan.charges[i].role == Role::shadow; };
  const std::size_t tightest = std::ranges::min(match.charges, {}, [&](std::size_t i) {
    if (limits[i] == nullptr) return std::tuple(true, true, max_amount + 1);
    return std::tuple(is_shadow(i), limits[i]->allowed(), limits[i]->remaining);
  });
  if (limits[tightest] == nullptr) return;
  const LimitDecision& limit = *limits[tightest];
  if (!limit.allowed() && !is_shadow(tightest)) status.set_code(Response::OVER_LIMIT);
  write_limit(*status.mutable_current_limit(), plan.charges[tightest].charge.demand.quota,
              match.given_name.value_or(limit.name));
  if (limit.remaining > 0) status.set_limit_remaining(on_the_wire(limit.remaining));
  // Whole seconds, because Envoy reads no more than that.
  status.mutable_duration_until_reset()->set_seconds(
      std::chrono::ceil<std::chrono::seconds>(limit.reset_after).count());
}

Response write_response(const std::vector<Match>& matches, const Plan& plan,
                        const Decision& decision, HeaderStyle style) {
  Response response;
  response.set_overall_code(decision.allowed() ? Response::OK : Response::OVER_LIMIT);
  const auto limits = limits_by_charge(plan, decision);
  for (const Match& match : matches) write_status(*response.add_statuses(), match, plan, limits);
  if (decision.allowed()) return response;
  const auto start_field = [&](std::string_view name) -> std::string& {
    v3::KeyValue& header = *response.add_response_headers_to_add();
    header.set_key(lower_case(name));
    return *header.mutable_value();
  };
  http::add_retry_after_field(decision, start_field);
  http::add_rate_limit_fields(decision, style, start_field);
  return response;
}

}  // namespace

bool gives_capacity_back(const RateLimitRequest& request) {
  return std::ranges::any_of(request.descriptors(), &v3::RateLimitDescriptor::is_negative_hits);
}

void should_rate_limit(Worker& worker, const ServerOptions& options,
                       const RateLimitRequest& request, MaybeTrace trace, Instant deadline,
                       std::function<void(const Result<Response>&)> done) {
  // A fifth of the caller's time is left for Redis and the way back.
  const Millis patience = std::chrono::floor<Millis>((deadline - worker.scheduler().now()) / 5 * 4);
  auto resolution =
      resolve_request(worker, request, std::clamp(patience, Millis::zero(), options.max_delay));
  if (!resolution) {
    worker.count_unreadable(resolution.failure());
    return done(resolution.failure());
  }
  if (worker.rules().limits().empty() && !worker.envoy_config().domains.contains(request.domain()))
    worker.note_unknown_domain();
  const auto take_plan = [&](Plan& plan) {
    plan = std::move(resolution->plan);
    return MaybeFailed();
  };
  auto respond = [&worker, style = options.headers, matches = std::move(resolution->matches),
                  done = std::move(done)](const Decision& decision, const Plan& plan) {
    if (const Failed* failure = decision.failure()) return done(*failure);
    worker.hold(decision.delay(), [done, response = Result(write_response(
                                             matches, plan, decision, style))] { done(response); });
  };
  worker.decide_plan<EnvoyCall>(Operation::check, take_plan, std::move(respond), std::move(trace),
                                deadline);
}

Result<RateLimitRequest> request_from_json(const std::string& json) {
  RateLimitRequest request;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &request);
  if (status.ok()) return request;
  // After its first line, the message repeats the request.
  const std::string why(status.message());
  return bad_request("not a RateLimitRequest in JSON: " + quote(why.substr(0, why.find('\n'))));
}

std::string to_json(const Response& response) {
  std::string json;
  (void)google::protobuf::util::MessageToJsonString(response, &json);
  return json;
}

}  // namespace ratewell::envoy
