#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "io/scheduler.hpp"
#include "store/redis/connection/link.hpp"

namespace ratewell::redis {

/// Waits are counted in ticks of a running loop, not read off a clock. A pause of this process is
/// then one tick, however long, and replies that arrived during it are read before the next.
inline constexpr int ticks_per_timeout = 10;

/// One connection: pairs replies with commands, and gives up on a silent server.
/// It may be destroyed from within any of its handlers.
class Session final : private Link::Listener {
 public:
  using ReplyHandler = std::function<void(const Reply&)>;
  using LateHandler = std::function<void(std::uint64_t tag, const Reply&)>;
  using LossHandler = std::function<void(const Fault&)>;

  /// After `on_lost`, no other handler is called: unanswered commands may or may not have run. It
  /// must destroy the session, or have it `await_late_replies`.
  Session(Scheduler& scheduler, Dialer& dialer, const HostPort& address,
          std::chrono::milliseconds timeout, LossHandler on_lost);

  /// `tag` is for telling a late reply from the others.
  void send(std::string_view command, ReplyHandler on_reply, std::uint64_t tag = 0);
  /// From now on, replies go to this handler with their tags, and silence is no failure. False if
  /// the connection is gone.
  bool await_late_replies(LateHandler on_reply, LossHandler on_lost);
  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

 private:
  void on_progress() override { silent_ticks_ = 0; }
  void on_reply(const Reply& reply) override;
  void on_lost(const Fault& fault) override;
  void tick();

  std::chrono::milliseconds timeout_;
  LossHandler on_lost_;
  LateHandler on_late_reply_;
  std::deque<std::pair<ReplyHandler, std::uint64_t>> awaited_;
  std::unique_ptr<Timer> ticker_;
  bool ticking_ = false;
  int silent_ticks_ = 0;
  std::unique_ptr<Link> link_;
};

}  // namespace ratewell::redis
