#include "server/http/request_parser.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>
#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::string_view;
using Error = beast::http::error;

// Chunk sizes, extensions and trailers count for neither of Beast's limits.
constexpr std::size_t max_request_bytes = max_header_bytes + (8 * max_body_bytes);

/// Beast's parser, filling in a request of ours. Good for one message.
class MessageParser final : public beast::http::basic_parser<true> {
 public:
  explicit MessageParser(HttpRequest& request) : request_(request) {
    header_limit(max_header_bytes);
    body_limit(max_body_bytes);
    request_.headers.clear();
    request_.body.clear();
  }

 private:
  void on_request_impl(beast::http::verb /*verb*/, string_view method, string_view target,
                       int version, error_code& /*error*/) override {
    request_.method = method;
    request_.target = without_origin(target);
    request_.is_http_1_0 = version == 10;
  }
  void on_field_impl(beast::http::field /*field*/, string_view name, string_view value,
                     error_code& /*error*/) override {
    // A trailer must not pass for a header: a proxy in front has not vetted it.
    if (!in_body_) request_.headers.push_back({lower_case(name), std::string(value)});
  }
  void on_header_impl(error_code& error) override {
    in_body_ = true;
    // Beast would take the body of an encoding that it does not know for the next request.
    if (!chunked() && request_.header("transfer-encoding")) error = Error::bad_transfer_encoding;
  }
  std::size_t on_body_impl(string_view body, error_code& /*error*/) override {
    request_.body += body;
    return body.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, string_view body,
                                 error_code& error) override {
    return on_body_impl(body, error);
  }

  void on_response_impl(int /*status*/, string_view /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  HttpRequest& request_;
  bool in_body_ = false;
};

}  // namespace

struct RequestParser::Impl {
  HttpRequest request;
  std::optional<MessageParser> message;
  std::size_t taken = 0;
  error_code error;

  [[nodiscard]] bool expects_continue() const {
    const auto expectation = request.header("expect");
    return expectation && !request.is_http_1_0 && lower_case(*expectation) == "100-continue";
  }

  /// One step of Beast's, with the limits that it leaves to us.
  void put(MessageParser& parser, std::string_view& input) {
    const bool in_header = !parser.is_header_done();
    const std::size_t used = parser.put(boost::asio::buffer(input.data(), input.size()), error);
    input.remove_prefix(used);
    taken += used;
    const std::size_t seen = taken + (error == Error::need_more ? input.size() : 0);
    if (seen > (in_header ? max_header_bytes : max_request_bytes)) {
      error = in_header ? Error::header_limit : Error::body_limit;
    }
  }
};

RequestParser::RequestParser() : impl_(std::make_unique<Impl>()) {}
RequestParser::~RequestParser() = default;

RequestParser::Progress RequestParser::feed(std::string_view& input) {
  std::optional<MessageParser>& message = impl_->message;
  if (!message) {
    // Some clients end a body with a line break that its length does not count.
    input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
    if (input.empty()) return Progress::needs_more;
    message.emplace(impl_->request);
    impl_->taken = 0;
  }
  MessageParser& parser = *message;
  while (!input.empty()) {
    const bool in_header = !parser.is_header_done();
    impl_->put(parser, input);
    if (impl_->error == Error::need_more) break;
    if (impl_->error) return Progress::malformed;
    if (parser.is_done()) {
      impl_->request.keep_alive = parser.keep_alive();
      message.reset();
      return Progress::complete;
    }
    if (in_header && input.empty() && impl_->expects_continue()) return Progress::awaits_continue;
  }
  return Progress::needs_more;
}

const HttpRequest& RequestParser::request() const { return impl_->request; }

bool RequestParser::is_in_request() const { return impl_->message.has_value(); }

HttpResponse RequestParser::refusal() const {
  if (impl_->error == Error::header_limit) {
    return problem(Status::headers_too_large, "the request line and headers are above 64 KiB");
  }
  if (impl_->error == Error::body_limit) {
    return problem(Status::content_too_large, "the body is above 64 KiB");
  }
  return problem(Status::bad_request,
                 fmt::format("not valid HTTP/1.1: {}", impl_->error.message()));
}

}  // namespace ratewell::http
