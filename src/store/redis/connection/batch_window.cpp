#include "store/redis/connection/batch_window.hpp"

#include <algorithm>

#include "store/redis/script/batch.hpp"

namespace ratewell::redis {
namespace {

// Of Redis's time, if a thousand connections each start with one more charge at the same moment.
constexpr std::chrono::milliseconds fleet_cost_of_a_charge(16);

}  // namespace

BatchWindow::BatchWindow(Micros timeout)
    : timeout_(timeout),
      first_limit_(std::clamp<std::size_t>(timeout / fleet_cost_of_a_charge, 1, max_batch_charges)),
      limit_(first_limit_) {}

void BatchWindow::restart(Micros idle_round_trip) {
  limit_ = first_limit_;
  quickest_ = idle_round_trip;
}

std::size_t BatchWindow::batch_limit(Instant now) {
  // What was right before a lull says nothing of the burst after it.
  if (now - adjusted_at_ > timeout_) limit_ = std::min(limit_, first_limit_);
  return limit_;
}

void BatchWindow::on_reply(Instant sent_at, Instant now, std::size_t in_flight) {
  const auto took = std::chrono::ceil<Micros>(now - sent_at);
  quickest_ = std::min(quickest_, took);
  // A call that left before the last change says nothing of it.
  if (sent_at < adjusted_at_) return;
  adjusted_at_ = now;

  const Micros queued = took - quickest_;
  const Micros tolerable = (timeout_ - quickest_) / 6;
  if (queued > tolerable) {
    limit_ = std::max<std::size_t>(limit_ / 2, 1);
  } else {
    const std::size_t grown = queued > tolerable / 2 ? limit_ + 1 : 2 * limit_;
    limit_ = std::min({grown, std::max(2 * in_flight, first_limit_), max_batch_charges});
  }
}

}  // namespace ratewell::redis
