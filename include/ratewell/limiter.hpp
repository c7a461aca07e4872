#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "ratewell/decision.hpp"
#include "ratewell/options.hpp"
#include "ratewell/override.hpp"
#include "ratewell/request.hpp"
#include "ratewell/reservation.hpp"
#include "ratewell/rules.hpp"

namespace ratewell {

/// Decides whether requests may go ahead. Every method is thread-safe.
class Limiter {
 public:
  /// Called exactly once: before the call returns if the answer is at hand, else on the limiter's
  /// own thread. It must not throw, block or destroy the limiter. It may make asynchronous calls.
  using Callback = std::function<void(Decision)>;

  /// Throws `ConfigError` for bad options, or if Redis refuses the credentials or the database.
  /// A Redis that is absent is no error: the limiter connects when it can.
  explicit Limiter(const Rules& rules = {}, const Options& options = {});
  /// Waits for the callbacks of calls under way.
  ~Limiter();
  Limiter(Limiter&& other) noexcept;
  Limiter& operator=(Limiter&& other) noexcept;

  /// Decides, and charges every limit that applies or none.
  Decision check(const Request& request);
  /// What `check` would say. Charges nothing.
  Decision peek(const Request& request);
  /// Records a cost that is already spent, even if that leaves a debt.
  Decision charge(const Request& request);
  /// Gives a cost back, newest use first.
  Decision refund(const Request& request);
  /// Forgets the request's subject. Needs `limit` when several limits apply.
  Decision reset(const Request& request);

  /// Checks until admitted, then sleeps any delay. Returns the denial as soon as it is clear that
  /// admission would take longer than `timeout`.
  Decision acquire(const Request& request, Millis timeout);

  /// A check that remembers what it took, under the request's `reservation` or a new id.
  Decision reserve(const Request& request);
  /// Starts the reservation's `ttl` again.
  Decision renew(const Request& request);
  /// Ends the reservation: frees its slots, and corrects each charge to the request's cost.
  Decision settle(const Request& request);
  /// Reserves, waiting as `acquire` does, and then renews and settles by itself.
  Reservation reservation(const Request& request, Millis timeout = {});

  /// Blocks, exempts or changes a rate: here at once, and in every process on the same Redis within
  /// a second. It fails if Redis cannot store it.
  OverrideResult set_override(const OverrideRequest& request);
  /// Ends the override with this id, and returns it.
  OverrideResult lift(std::string_view id);
  /// Those in force, newest first.
  [[nodiscard]] std::vector<Override> overrides() const;

  // The deciding calls without waiting for Redis. Calls in flight together share round trips. With
  // thousands in flight, a further one waits for room.
  void check_async(const Request& request, Callback done);
  void peek_async(const Request& request, Callback done);
  void charge_async(const Request& request, Callback done);
  void refund_async(const Request& request, Callback done);
  void reset_async(const Request& request, Callback done);
  void reserve_async(const Request& request, Callback done);
  void renew_async(const Request& request, Callback done);
  void settle_async(const Request& request, Callback done);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ratewell
