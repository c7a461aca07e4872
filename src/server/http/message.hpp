#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wire/site_request.hpp"

namespace ratewell::http {

enum class Status : std::uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  conflict = 409,
  request_timeout = 408,
  content_too_large = 413,
  too_many_requests = 429,
  headers_too_large = 431,
  internal_error = 500,
  unavailable = 503,
};

struct HttpRequest {
  std::string method;
  std::string target;
  std::vector<Header> headers;
  std::string body;
  bool is_http_1_0 = false;
  bool keep_alive = true;

  /// The first header with this lower-case name.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] std::string_view path() const;
  [[nodiscard]] std::string_view query() const;
  [[nodiscard]] bool only_reads() const { return method == "GET" || method == "HEAD"; }
};

struct HttpResponse {
  Status status = Status::ok;
  /// Whole lines, each ending in CRLF. A client's text only if it was parsed as a header's value.
  std::string headers{};
  std::string_view content_type{};
  std::string body{};
};

inline constexpr std::string_view problem_type = "application/problem+json";

HttpResponse problem(Status status, std::string_view detail, std::string headers = {});

/// How a reply is put on the wire, which its request decides.
struct Framing {
  bool head_only = false;
  bool is_http_1_0 = false;
};

void append_response(std::string& out, const HttpResponse& response, Framing framing,
                     bool keep_alive);

}  // namespace ratewell::http
