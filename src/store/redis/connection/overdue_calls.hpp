#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "store/redis/connection/session.hpp"
#include "store/redis/context.hpp"

namespace ratewell::redis {

/// Listens on a connection that has failed, for the replies that say whether its calls ran. Without
/// them, what was admitted here in their place is written back, and may count twice.
class OverdueCalls {
 public:
  /// By the call's tag, and then by the job's place in it.
  using Calls = std::map<std::uint64_t, std::vector<outage::Doubts>>;

  explicit OverdueCalls(Context& context)
      : context_(context), timer_(context.scheduler.make_timer()) {}

  void watch(std::unique_ptr<Session> session, Calls calls);
  /// For when the server answers on another connection, so that this one is about to or never will.
  void give_up_soon();
  void give_up();

 private:
  void on_reply(std::uint64_t tag, const Reply& reply);
  void settle(const outage::Doubts& doubts, bool has_run) const;

  Context& context_;
  std::unique_ptr<Session> session_;
  Calls calls_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace ratewell::redis
