#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "algorithms/state.hpp"
#include "base/instant.hpp"
#include "ratewell/limiter.hpp"

namespace ratewell {

class Leases;

/// What a `Reservation` shares with the thread that renews it.
class Lease {
 public:
  Lease(Leases& keeper, const Request& reserved)
      : owner(keeper), renewal(reserved), settlement(reserved) {
    settlement.cost.reset();
  }

  Leases& owner;
  const Request renewal;
  Request settlement;
  /// Unless it is renewed. At the epoch once a renewal has found nothing to renew.
  std::atomic<Instant> expires_at{};

  // These are under the owner's lock.
  Instant due_at{};
  /// Set once a settlement has failed, and is to be tried again.
  std::optional<Instant> given_up_at{};
};

/// Renews a limiter's reservations, on a thread that the first one starts. Thread-safe.
class Leases {
 public:
  using Run = std::function<Decision(Operation, const Request&)>;
  using Submit = std::function<void(Operation, const Request&, Limiter::Callback)>;

  Leases(Run run, Submit submit) : run_(std::move(run)), submit_(std::move(submit)) {}

  /// The request has the reservation's id and `ttl`.
  std::shared_ptr<Lease> keep(const Request& reserved);
  Decision settle(const std::shared_ptr<Lease>& lease);

  /// No call is submitted after this.
  void stop() { thread_ = {}; }

 private:
  void schedule(const std::shared_ptr<Lease>& lease, Instant due_at);
  void forget(const std::shared_ptr<Lease>& lease);
  void work(const std::stop_token& stop);

  Run run_;
  Submit submit_;
  std::mutex mutex_;
  std::condition_variable_any has_earlier_;
  std::set<std::pair<Instant, std::shared_ptr<Lease>>> due_;
  Instant wakes_at_ = Instant::max();
  std::jthread thread_;
};

}  // namespace ratewell
