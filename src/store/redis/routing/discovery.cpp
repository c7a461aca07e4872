#include "store/redis/routing/discovery.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "store/redis/connection/handshake.hpp"

namespace ratewell::redis {

Scout::Scout(Context& context, Mission mission)
    : context_(context),
      mission_(std::move(mission)),
      servers_(context.settings.location.addresses),
      timer_(context.scheduler.make_timer()) {}

void Scout::ask_within(Micros delay) {
  const Instant due = context_.scheduler.now() + delay;
  if (untried_ > 0 || due >= due_) return;
  due_ = due;
  timer_->set(delay, [this] {
    due_ = Instant::max();
    untried_ = servers_.size();
    ask();
  });
}

void Scout::move_on() {
  if (untried_ > 0) return;
  session_.reset();
  ++current_;
}

void Scout::also_try(const HostPort& server) {
  if (std::ranges::find(servers_, server) == servers_.end()) servers_.push_back(server);
}

void Scout::ask() {
  if (!session_) {
    sender_ = servers_[current_ % servers_.size()];
    const auto credentials = mission_.credentials();
    if (!credentials) {
      untried_ = 1;
      return on_fault({credentials.failure().message, true});
    }
    const auto timeout = last_round_failed_ ? context_.probe_timeout() : context_.settings.timeout;
    session_ = std::make_unique<Session>(
        context_.scheduler, context_.dialer, sender_, timeout,
        [this](const Fault& fault) { untried_ > 0 ? on_fault(fault) : session_.reset(); });
    log_in(*session_, *credentials, [this](const Fault& fault) { on_fault(fault); });
  }
  session_->send(mission_.question, [this](const Reply& reply) { on_reply(reply); });
}

void Scout::on_reply(const Reply& reply) {
  if (const auto fault = mission_.read_answer(reply, sender_)) return on_fault(*fault);
  untried_ = 0;
  round_fault_.reset();
  last_round_failed_ = false;
  mission_.on_round_end(nullptr);
}

void Scout::on_fault(const Fault& fault) {
  if (!round_fault_ || fault.is_misconfiguration) {
    round_fault_ = {
        fmt::format("{} {} is unusable: {}", mission_.label, sender_.text(), fault.message),
        fault.is_misconfiguration};
  }
  session_.reset();
  ++current_;
  if (--untried_ > 0) return ask();
  last_round_failed_ = true;
  const auto reported = std::exchange(round_fault_, std::nullopt);
  mission_.on_round_end(reported ? &*reported : &fault);
}

}  // namespace ratewell::redis
