#include "store/redis/routing/discovery.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "store/redis/connection/handshake.hpp"

namespace ratewell::redis {

Discovery::Discovery(Context& context, Query query)
    : context_(context),
      query_(std::move(query)),
      servers_(context.settings.location.addresses),
      timer_(context.scheduler.make_timer()) {}

void Discovery::ask_within(Micros delay) {
  delay = std::max(delay, std::chrono::ceil<Micros>(not_before_ - context_.scheduler.now()));
  const Instant due = context_.scheduler.now() + delay;
  if (untried_ > 0 || due >= due_) return;
  due_ = due;
  timer_->set(delay, [this] {
    due_ = Instant::max();
    untried_ = servers_.size();
    ask();
  });
}

void Discovery::move_on() {
  if (untried_ > 0) return;
  session_.reset();
  ++current_;
}

void Discovery::also_try(const HostPort& server) {
  if (std::ranges::find(servers_, server) == servers_.end()) servers_.push_back(server);
}

void Discovery::ask() {
  if (!session_) {
    sender_ = servers_[current_ % servers_.size()];
    const auto credentials = query_.credentials();
    if (!credentials) {
      untried_ = 1;
      return on_fault({credentials.failure().message, true});
    }
    const auto timeout = last_round_failed_ ? context_.probe_timeout() : context_.settings.timeout;
    session_ = std::make_unique<Session>(context_.scheduler, context_.dialer, sender_, timeout,
                                         [this](const Fault& fault) { on_lost(fault); });
    log_in(*session_, *credentials, [this](const Fault& fault) { on_fault(fault); });
  }
  session_->send(query_.command, [this](const Reply& reply) { on_reply(reply); });
}

void Discovery::on_reply(const Reply& reply) {
  has_had_answer_ = has_had_answer_ || !reply.is_error();
  if (const auto fault = query_.read_answer(reply, sender_)) return on_fault(*fault);
  untried_ = 0;
  round_fault_.reset();
  last_round_failed_ = false;
  back_off_.end();
  query_.on_round_end(nullptr);
}

void Discovery::on_lost(const Fault& fault) {
  session_.reset();
  if (untried_ == 0) return;
  if (!fault.is_hang_up || !query_.may_hang_up || has_had_answer_) return on_fault(fault);
  on_reply({.kind = Reply::Kind::error, .text = "ERR " + fault.message});
}

void Discovery::on_fault(const Fault& fault) {
  if (!round_fault_ || fault.is_misconfiguration) {
    round_fault_ = {
        fmt::format("{} {} is unusable: {}", query_.label, sender_.text(), fault.message),
        fault.is_misconfiguration};
  }
  session_.reset();
  ++current_;
  if (--untried_ > 0) return ask();
  last_round_failed_ = true;
  not_before_ = context_.scheduler.now() + back_off_.after(fault, std::chrono::milliseconds(200));
  const auto reported = std::exchange(round_fault_, std::nullopt);
  query_.on_round_end(reported ? &*reported : &fault);
}

}  // namespace ratewell::redis
