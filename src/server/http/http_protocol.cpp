#include "server/http/http_protocol.hpp"

#include <utility>

namespace ratewell::http {

void HttpProtocol::on_input(std::string_view& input) {
  using Progress = RequestParser::Progress;
  while (takes_input() && !input.empty()) {
    const Progress progress = parser_.feed(input);
    owes_continue_ = progress == Progress::awaits_continue;
    if (progress == Progress::malformed) return end_with(parser_.refusal());
    if (progress != Progress::complete) break;
    const HttpRequest& request = parser_.request();
    if (!request.keep_alive) drain();
    handle(context_, request, transport().peer(),
           {shared_from_this(), next_sequence(), {request.method == "HEAD", request.is_http_1_0}});
  }
  if (!owes_replies() && std::exchange(owes_continue_, false))
    transport().output() += "HTTP/1.1 100 Continue\r\n\r\n";
}

void HttpProtocol::on_stall() {
  end_with(problem(Status::request_timeout, "the request did not arrive in time"));
}

void HttpProtocol::end_with(const HttpResponse& response) {
  drain();
  Responder{shared_from_this(), next_sequence(), {}}(response);
}

}  // namespace ratewell::http
