#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "server/connection_context.hpp"

// What the gRPC methods mean, apart from HTTP/2.

namespace ratewell::grpc {

enum class Code : std::uint8_t {
  ok = 0,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  permission_denied = 7,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  unauthenticated = 16,
};

enum class Method : std::uint8_t { should_rate_limit, check_health, watch_health };

struct Answer {
  Code code = Code::ok;
  /// The serialized reply, or for another code than `ok`, the cause.
  std::string content{};
};

struct CallRequest {
  Method method = Method::should_rate_limit;
  std::string_view message;
  std::string_view authorization;
  Instant deadline;
  std::string_view request_id{};
  std::string_view traceparent{};

  /// Only these two are kept.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
    if (name == "x-request-id") return request_id;
    return name == "traceparent" ? std::optional(traceparent) : std::nullopt;
  }
};

std::optional<Method> method_at(std::string_view path);
/// Reads a grpc-timeout header, such as "20m".
std::optional<Micros> parse_timeout(std::string_view text);

/// Calls `done` once, now or later. For a health watch, with its first message.
void call(const ConnectionContext& context, const CallRequest& question,
          std::function<void(Answer)> done);
/// A health watch's last message.
std::string not_serving();

}  // namespace ratewell::grpc
