#include "limiter/leases.hpp"

#include <algorithm>

#include "limiter/callbacks.hpp"

namespace ratewell {
namespace {

using std::chrono::steady_clock;

/// Two renewals in a row may fail.
Micros renewal_interval(const Lease& lease) {
  return Micros(lease.renewal.ttl.value_or(Millis(1))) / 3;
}

bool is_worth_repeating(const Decision& decision) {
  const Failed* failure = decision.failure();
  return failure != nullptr && failure->cause != Cause::bad_request;
}

}  // namespace

std::shared_ptr<Lease> Leases::keep(const Request& reserved) {
  auto lease = std::make_shared<Lease>(*this, reserved);
  lease->expires_at = steady_clock::now() + (3 * renewal_interval(*lease));
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  schedule(lease, steady_clock::now() + renewal_interval(*lease));
  return lease;
}

Decision Leases::settle(const std::shared_ptr<Lease>& lease) {
  forget(lease);
  Decision decision = run_(Operation::settle, lease->settlement);
  // In a callback, a blocking call is refused.
  if (is_worth_repeating(decision) ||
      (decision.failure() != nullptr && Callbacks::any_running_on_this_thread())) {
    const std::scoped_lock lock(mutex_);
    lease->given_up_at = steady_clock::now() + (3 * renewal_interval(*lease));
    schedule(lease, steady_clock::now());
  } else if (decision.applied != true) {
    // A real cost that is out of range, or an attribute of another subject, must not keep the
    // slots.
    Request plain = lease->renewal;
    plain.cost.reset();
    (void)run_(Operation::settle, plain);
  }
  return decision;
}

void Leases::schedule(const std::shared_ptr<Lease>& lease, Instant due_at) {
  lease->due_at = due_at;
  due_.emplace(due_at, lease);
  if (due_at >= wakes_at_) return;
  wakes_at_ = due_at;
  has_earlier_.notify_one();
}

void Leases::forget(const std::shared_ptr<Lease>& lease) {
  const std::scoped_lock lock(mutex_);
  due_.erase({lease->due_at, lease});
}

void Leases::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Instant now = steady_clock::now();
    const Instant planned = wakes_at_ =
        due_.empty() ? now + std::chrono::hours(1) : due_.begin()->first;
    if (now < planned) {
      has_earlier_.wait_until(lock, stop, planned, [&] { return wakes_at_ < planned; });
      continue;
    }
    const std::shared_ptr<Lease> lease = due_.extract(due_.begin()).value().second;
    const bool settles = lease->given_up_at.has_value();
    const Micros interval = renewal_interval(*lease);
    if (now < lease->given_up_at.value_or(Instant::max()))
      schedule(lease,
               now + (settles ? std::min<Micros>(interval, std::chrono::seconds(1)) : interval));
    lock.unlock();
    submit_(settles ? Operation::settle : Operation::renew,
            settles ? lease->settlement : lease->renewal,
            [this, lease, settles, expiry = now + (3 * interval)](const Decision& decision) {
              if (settles && !is_worth_repeating(decision)) forget(lease);
              if (decision.failure() != nullptr) return;
              lease->expires_at =
                  decision.applied == true || decision.limits.empty() ? expiry : Instant{};
            });
    lock.lock();
  }
}

}  // namespace ratewell
