#include "store/redis/connection/session.hpp"

#include <utility>

#include <fmt/format.h>

namespace ratewell::redis {

Session::Session(Scheduler& scheduler, Dialer& dialer, const HostPort& address,
                 std::chrono::milliseconds timeout, LossHandler on_lost)
    : timeout_(timeout),
      on_lost_(std::move(on_lost)),
      ticker_(scheduler.make_timer()),
      link_(dialer.dial(address, *this)) {}

void Session::send(std::string_view command, ReplyHandler on_reply, std::uint64_t tag) {
  if (awaited_.empty()) silent_ticks_ = 0;
  awaited_.emplace_back(std::move(on_reply), tag);
  link_->send(command);
  if (!ticking_) tick();
}

void Session::on_reply(const Reply& reply) {
  if (awaited_.empty()) return on_lost({"it sent a reply that nothing asked for"});
  const auto [handler, tag] = std::move(awaited_.front());
  awaited_.pop_front();
  // A copy, since it may destroy the session.
  on_late_reply_ ? LateHandler(on_late_reply_)(tag, reply) : handler(reply);
}

bool Session::await_late_replies(LateHandler on_reply, LossHandler on_lost) {
  on_late_reply_ = std::move(on_reply);
  on_lost_ = std::move(on_lost);
  ticker_.reset();
  return link_ != nullptr;
}

void Session::on_lost(const Fault& fault) {
  Fault explained = fault;
  if (!fault.is_misconfiguration) explained.message += link_->hint();
  if (!fault.is_silence) link_.reset();
  ticker_.reset();
  std::exchange(on_lost_, nullptr)(explained);
}

void Session::tick() {
  ticking_ = !awaited_.empty();
  if (!ticking_) return;
  if (silent_ticks_++ == ticks_per_timeout) {
    return on_lost(
        {.message = fmt::format("no answer within {} ms", timeout_.count()), .is_silence = true});
  }
  ticker_->set(std::chrono::microseconds(timeout_) / ticks_per_timeout, [this] { tick(); });
}

}  // namespace ratewell::redis
