#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/redis/connection/back_off.hpp"
#include "store/redis/connection/session.hpp"
#include "store/redis/context.hpp"

namespace ratewell::redis {

/// Service discovery: sends one query to each of a list of servers until one has the answer.
class Discovery {
 public:
  struct Query {
    /// As in "Sentinel at".
    std::string label;
    std::string command;
    std::function<Result<Credentials>()> credentials;
    /// Acts on a reply, or says what is wrong with it.
    std::function<std::optional<Fault>(const Reply&, const HostPort& sender)> read_answer;
    /// Ends a round, with a fault if no server had the answer.
    std::function<void(const Fault*)> on_round_end;
    /// A proxy may hang up on a command that it does not know, which is then read as an error.
    bool may_hang_up = false;
  };

  Discovery(Context& context, Query query);

  /// Starts a round within `delay`, unless one is under way.
  void ask_within(Micros delay);
  /// Starts the next round with another server. This one's view may be stale.
  void move_on();
  /// A server to try besides those of the URL.
  void also_try(const HostPort& server);
  void forget_discovered() { servers_ = context_.settings.location.addresses; }

 private:
  void ask();
  void on_reply(const Reply& reply);
  void on_lost(const Fault& fault);
  void on_fault(const Fault& fault);

  Context& context_;
  Query query_;
  std::vector<HostPort> servers_;
  std::size_t current_ = 0;
  /// Whom `session_` is connected to.
  HostPort sender_;
  std::unique_ptr<Session> session_;

  std::unique_ptr<Timer> timer_;
  Instant due_ = Instant::max();
  BackOff back_off_;
  Instant not_before_{};
  /// Above 0 during a round.
  std::size_t untried_ = 0;
  std::optional<Fault> round_fault_;
  bool last_round_failed_ = false;
  bool has_had_answer_ = false;
};

}  // namespace ratewell::redis
