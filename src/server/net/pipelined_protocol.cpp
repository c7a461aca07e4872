#include "server/net/pipelined_protocol.hpp"

namespace ratewell {

PipelinedProtocol::Sequence PipelinedProtocol::next_sequence() {
  has_pipelined_ = has_pipelined_ || !replies_.empty();
  replies_.emplace_back();
  return first_open_ + replies_.size() - 1;
}

void PipelinedProtocol::send_ready() {
  for (; !replies_.empty(); replies_.pop_front(), ++first_open_) {
    const std::optional<std::string>& reply = replies_.front();
    if (!reply) break;
    early_bytes_ -= reply->size();
    transport_->output() += *reply;
  }
  is_paused_ = is_paused_ && !replies_.empty();
  transport_->wake();
}

bool PipelinedProtocol::has_room() const {
  constexpr std::size_t max_pipelined = 128;
  return !ending_ && !is_paused_ && replies_.size() < max_pipelined &&
         early_bytes_ < max_unsent_bytes;
}

bool PipelinedProtocol::takes_input() const {
  return has_room() && transport_->output().size() < max_unsent_bytes;
}

Protocol::Phase PipelinedProtocol::phase() const {
  // Most clients wait for each reply, and reading meanwhile would be a system call in vain.
  if (!replies_.empty()) return has_room() && has_pipelined_ ? Phase::working : Phase::saturated;
  if (ending_) return Phase::finished;
  return is_in_request() ? Phase::receiving : Phase::idle;
}

}  // namespace ratewell
