#include "server/grpc/methods.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "health.pb.h"
#include "server/envoy/service.hpp"

namespace ratewell::grpc {
namespace {

using HealthRequest = ::grpc::health::v1::HealthCheckRequest;
using HealthResponse = ::grpc::health::v1::HealthCheckResponse;

Code code_for(Cause cause) {
  switch (cause) {
    case Cause::bad_request:
    case Cause::conflict:
    case Cause::not_found:
      return Code::invalid_argument;
    case Cause::store_full:
      return Code::resource_exhausted;
    case Cause::foreign_state:
      return Code::internal;
    case Cause::deadline_exceeded:
      return Code::deadline_exceeded;
    case Cause::store_unavailable:
    case Cause::overloaded:
      break;
  }
  return Code::unavailable;
}

bool parse_into(google::protobuf::MessageLite& target, std::string_view bytes) {
  return target.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

Answer unparsable() { return {Code::internal, "the message is not the method's request type"}; }

std::string health_message(HealthResponse::ServingStatus status) {
  HealthResponse response;
  response.set_status(status);
  return response.SerializeAsString();
}

// Like /healthz, it is serving while Redis fails, since it still answers.
Answer report_health(const ConnectionContext& context, const CallRequest& question) {
  constexpr std::array<std::string_view, 3> services{"", "ratelimit",
                                                     "envoy.service.ratelimit.v3.RateLimitService"};
  HealthRequest request;
  if (!parse_into(request, question.message)) return unparsable();
  if (std::ranges::count(services, request.service()) > 0) {
    StopNotice& notice = context.monitor.stop_notice;
    notice.note_check(context.worker.scheduler().now());
    return {Code::ok, notice.is_given() ? not_serving() : health_message(HealthResponse::SERVING)};
  }
  if (question.method == Method::check_health)
    return {Code::not_found, "the service here is 'ratelimit'"};
  return {Code::ok, health_message(HealthResponse::SERVICE_UNKNOWN)};
}

}  // namespace

std::optional<Method> method_at(std::string_view path) {
  if (path == "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit")
    return Method::should_rate_limit;
  if (path == "/grpc.health.v1.Health/Check") return Method::check_health;
  if (path == "/grpc.health.v1.Health/Watch") return Method::watch_health;
  return std::nullopt;
}

std::optional<Micros> parse_timeout(std::string_view text) {
  constexpr std::string_view letters = "numSMH";
  constexpr std::array<std::int64_t, 6> nanos{
      1, 1'000, 1'000'000, 1'000'000'000, 60'000'000'000, 3'600'000'000'000};
  if (text.size() < 2 || text.size() > 9) return std::nullopt;
  const auto count = parse_digits(text.substr(0, text.size() - 1));
  const std::size_t unit = letters.find(text.back());
  if (!count || unit == std::string_view::npos) return std::nullopt;
  return micros(std::min<Wide>(ceil_div(Wide(*count) * nanos.at(unit), 1000), max_period.count()));
}

void call(const ConnectionContext& context, const CallRequest& question,
          std::function<void(Answer)> done) {
  if (question.method != Method::should_rate_limit) return done(report_health(context, question));
  envoy::RateLimitRequest request;
  if (!parse_into(request, question.message)) return done(unparsable());
  if (envoy::gives_capacity_back(request)) {
    const auto verdict = context.access.for_bearer(question.authorization);
    if (verdict != AdminAccess::Verdict::granted) {
      return done({context.access.has_token() ? Code::unauthenticated : Code::permission_denied,
                   std::string(AdminAccess::explain(verdict))});
    }
  }
  envoy::should_rate_limit(
      context.worker, context.options, request, context.worker.trace_of(question),
      question.deadline, [done = std::move(done)](const Result<envoy::Response>& response) {
        done(response ? Answer{Code::ok, response->SerializeAsString()}
                      : Answer{code_for(response.failure().cause), response.failure().message});
      });
}

std::string not_serving() { return health_message(HealthResponse::NOT_SERVING); }

}  // namespace ratewell::grpc
