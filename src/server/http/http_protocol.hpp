#pragma once

#include "server/http/api.hpp"
#include "server/http/request_parser.hpp"
#include "server/http/responder.hpp"
#include "server/net/pipelined_protocol.hpp"

namespace ratewell::http {

/// HTTP/1.1, with keep-alive and pipelining.
class HttpProtocol final : public PipelinedProtocol {
 public:
  HttpProtocol(Transport& transport, const ConnectionContext& context)
      : PipelinedProtocol(transport), context_(context) {}

  void on_input(std::string_view& input) override;
  void dismiss() override;
  void on_stall() override;

 private:
  [[nodiscard]] bool is_in_request() const override { return parser_.is_in_request(); }
  void end_with(const HttpResponse& response);

  ConnectionContext context_;
  RequestParser parser_;
  bool owes_continue_ = false;
  bool has_batched_ = false;
};

}  // namespace ratewell::http
