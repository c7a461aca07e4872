#include "server/http/message.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include <absl/strings/str_cat.h>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::http {
namespace {

std::string_view reason(Status status) {
  switch (status) {
    case Status::ok:
      return "OK";
    case Status::bad_request:
      return "Bad Request";
    case Status::unauthorized:
      return "Unauthorized";
    case Status::forbidden:
      return "Forbidden";
    case Status::conflict:
      return "Conflict";
    case Status::not_found:
      return "Not Found";
    case Status::method_not_allowed:
      return "Method Not Allowed";
    case Status::request_timeout:
      return "Request Timeout";
    case Status::content_too_large:
      return "Content Too Large";
    case Status::too_many_requests:
      return "Too Many Requests";
    case Status::headers_too_large:
      return "Request Header Fields Too Large";
    case Status::internal_error:
      return "Internal Server Error";
    case Status::unavailable:
      break;
  }
  return "Service Unavailable";
}

const std::string& date_line() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::string line;
  if (const std::time_t now = std::time(nullptr); now != std::exchange(formatted_at, now)) {
    line = fmt::format("Date: {:%a, %d %b %Y %H:%M:%S} GMT\r\n", fmt::gmtime(now));
  }
  return line;
}

}  // namespace

std::optional<std::string_view> HttpRequest::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Header::name);
  if (found == headers.end()) return std::nullopt;
  return found->value;
}

std::string_view HttpRequest::path() const {
  return std::string_view(target).substr(0, target.find('?'));
}

std::string_view HttpRequest::query() const {
  return std::string_view(target).substr(std::min(path().size() + 1, target.size()));
}

HttpResponse problem(Status status, std::string_view detail, std::string headers) {
  const boost::json::object body{{"type", "about:blank"},
                                 {"title", reason(status)},
                                 {"status", static_cast<int>(status)},
                                 {"detail", detail}};
  return {status, std::move(headers), problem_type, boost::json::serialize(body) + '\n'};
}

void append_response(std::string& out, const HttpResponse& response, Framing framing,
                     bool keep_alive) {
  const bool has_type = !response.content_type.empty();
  absl::StrAppend(&out, "HTTP/1.1 ", static_cast<int>(response.status), " ",
                  for_abseil(reason(response.status)), "\r\n", date_line(),
                  has_type ? "Content-Type: " : "", for_abseil(response.content_type),
                  has_type ? "\r\n" : "", "Content-Length: ", response.body.size(), "\r\n",
                  response.headers);
  if (!keep_alive) {
    out += "Connection: close\r\n";
  } else if (framing.is_http_1_0) {
    out += "Connection: keep-alive\r\n";
  }
  out += "\r\n";
  if (!framing.head_only) out += response.body;
}

}  // namespace ratewell::http
