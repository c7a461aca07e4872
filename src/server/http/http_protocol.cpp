#include "server/http/http_protocol.hpp"

#include <utility>

#include "server/http/batch.hpp"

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
    if (request.path() == batch_route) {
      has_batched_ = true;
      pause_until_answered();
    }
    handle(context_, request, transport().peer(),
           {shared_from_this(), next_sequence(), {request.method == "HEAD", request.is_http_1_0}});
  }
  if (!owes_replies() && std::exchange(owes_continue_, false))
    transport().output() += "HTTP/1.1 100 Continue\r\n\r\n";
}

// A request may be crossing our close. This tells its sender that it never ran, and is safe to send
// again. Clients of the other routes may not expect a reply that they did not ask for.
void HttpProtocol::dismiss() {
  if (!has_batched_ || owes_replies() || phase() == Phase::finished) return drain();
  end_with(problem(Status::request_timeout, "the connection is closing, and nothing more was run"));
}

void HttpProtocol::on_stall() {
  end_with(problem(Status::request_timeout, "the request did not arrive in time"));
}

void HttpProtocol::end_with(const HttpResponse& response) {
  drain();
  Responder{shared_from_this(), next_sequence(), {}}(response);
}

}  // namespace ratewell::http
