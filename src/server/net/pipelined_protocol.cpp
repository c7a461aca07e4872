#include "server/net/pipelined_protocol.hpp"

namespace ratewell {

PipelinedProtocol::Turn PipelinedProtocol::open_turn() {
  has_pipelined_ = has_pipelined_ || !turns_.empty();
  turns_.emplace_back();
  return first_open_ + turns_.size() - 1;
}

void PipelinedProtocol::send_ready() {
  for (; !turns_.empty(); turns_.pop_front(), ++first_open_) {
    const std::optional<std::string>& reply = turns_.front();
    if (!reply) break;
    early_bytes_ -= reply->size();
    wire_->output() += *reply;
  }
  wire_->wake();
}

bool PipelinedProtocol::has_room() const {
  constexpr std::size_t max_pipelined = 128;
  return !ending_ && turns_.size() < max_pipelined && early_bytes_ < max_unsent_bytes;
}

bool PipelinedProtocol::takes_input() const {
  return has_room() && wire_->output().size() < max_unsent_bytes;
}

Protocol::Phase PipelinedProtocol::phase() const {
  // Most clients wait for each reply, and reading meanwhile would be a system call in vain.
  if (!turns_.empty()) return has_room() && has_pipelined_ ? Phase::working : Phase::saturated;
  if (ending_) return Phase::finished;
  return is_in_request() ? Phase::receiving : Phase::idle;
}

}  // namespace ratewell
