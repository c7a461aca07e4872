#include "server/http/http_protocol.hpp"

#include <utility>

namespace ratewell::http {
namespace {

constexpr std::size_t max_pipelined = 128;

}  // namespace

void HttpProtocol::on_input(std::string_view& input) {
  using Progress = RequestParser::Progress;
  while (takes_input() && !input.empty() && wire_->output().size() < max_unsent_bytes) {
    const Progress progress = parser_.feed(input);
    owes_continue_ = progress == Progress::awaits_continue;
    if (progress == Progress::malformed) return open_turn({})(parser_.refusal());
    if (progress != Progress::complete) break;
    const HttpRequest& request = parser_.request();
    api_.handle(request, wire_->peer(),
                open_turn({.head_only = request.method == "HEAD",
                           .is_http_1_0 = request.is_http_1_0,
                           .keep_alive = request.keep_alive}));
  }
  if (turns_.empty() && std::exchange(owes_continue_, false)) {
    wire_->output() += "HTTP/1.1 100 Continue\r\n\r\n";
  }
}

Responder HttpProtocol::open_turn(Framing framing) {
  ending_ = !framing.keep_alive;
  turns_.push_back({framing});
  return {shared_from_this(), next_to_send_ + turns_.size() - 1};
}

void HttpProtocol::answer(std::uint64_t sequence, HttpResponse response) {
  if (wire_ == nullptr) return;
  bytes_out_of_turn_ += response.body.size();
  turns_[sequence - next_to_send_].response = std::move(response);
  for (; !turns_.empty(); turns_.pop_front(), ++next_to_send_) {
    const Turn& turn = turns_.front();
    if (!turn.response) break;
    bytes_out_of_turn_ -= turn.response->body.size();
    append_response(wire_->output(), *turn.response, turn.framing);
  }
  wire_->wake();
}

void HttpProtocol::wind_down() {
  ending_ = true;
  if (!turns_.empty()) turns_.back().framing.keep_alive = false;
}

void HttpProtocol::on_stall() {
  open_turn({})(problem(Status::request_timeout, "the request did not arrive in time"));
}

bool HttpProtocol::takes_input() const {
  return !ending_ && turns_.size() < max_pipelined && bytes_out_of_turn_ < max_unsent_bytes;
}

Protocol::Phase HttpProtocol::phase() const {
  if (!turns_.empty()) return takes_input() ? Phase::working : Phase::saturated;
  if (ending_) return Phase::finished;
  return parser_.is_in_request() ? Phase::receiving : Phase::idle;
}

}  // namespace ratewell::http
