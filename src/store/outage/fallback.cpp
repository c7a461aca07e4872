#include "store/outage/fallback.hpp"

#include <algorithm>
#include <atomic>

namespace ratewell {
namespace {

constexpr Micros wait_when_denying = std::chrono::seconds(1);

}  // namespace

/// Redis's time as of its last reply, plus what has passed here since. The reply's journey makes it
/// a little late, which errs against the caller.
class Fallback::FollowingClock final : public Clock {
 public:
  explicit FollowingClock(std::shared_ptr<const Clock> own) : own_(std::move(own)) {}

  [[nodiscard]] Time now() const override { return own_->now() + offset_.load(); }
  void set(Time now) { offset_ = now - own_->now(); }

 private:
  std::shared_ptr<const Clock> own_;
  std::atomic<Micros> offset_{};
};

Fallback::Fallback(const Options& options)
    : default_policy_(options.on_store_failure),
      nodes_(options.nodes),
      clock_(std::make_shared<FollowingClock>(options.clock ? options.clock
                                                            : std::make_shared<SteadyClock>())),
      local_(clock_, options.max_memory) {}

void Fallback::note_time(Time now) { clock_->set(now); }

void Fallback::remember(const Charge& charge, const State& state, Time now) {
  if (policy_of(charge) == OnStoreFailure::local) local_.remember(charge, state, now);
}

/// Each use here stands for one in every process, so the fleet together keeps to the quota. Where
/// a share is less than the cost, a request takes the whole quota, so that some can still pass.
Amount Fallback::share_cost(Operation operation, const Demand& demand) const {
  const Amount most =
      operation == Operation::charge ? max_amount : std::max(demand.cost, demand.quota.capacity);
  return std::min(demand.cost * nodes_, most);
}

void Fallback::decide(Job& job) {
  job.degraded = true;
  const bool denied =
      decides(job.operation) && std::ranges::any_of(job.charges, [&](const Charge& charge) {
        return policy_of(charge) == OnStoreFailure::deny;
      });
  InlineJob local;
  local.operation = denied ? Operation::peek : job.operation;
  absl::InlinedVector<Charge, 2> shares;
  shares.reserve(job.size());
  for (std::size_t i = 0; i < job.size(); ++i) {
    const Charge& charge = job.charge(i);
    if (policy_of(charge) != OnStoreFailure::local) continue;
    shares.emplace_back(charge).demand.cost = share_cost(job.operation, charge.demand);
    job.receipts.empty() ? local.add(shares.back()) : local.add(shares.back(), job.receipts[i]);
  }
  local_.submit(local);
  job.failure = local.failure;
  job.accepted = local.accepted && !denied;

  const Reading* decided = local.readings.data();
  for (std::size_t i = 0; i < job.size(); ++i) {
    const Charge& charge = job.charge(i);
    Reading& reading = job.readings[i];
    if (policy_of(charge) == OnStoreFailure::local) {
      reading = *decided++;
      reading.remaining /= nodes_;
    } else if (policy_of(charge) == OnStoreFailure::allow) {
      reading = {.remaining = charge.demand.quota.capacity};
    } else {
      reading = {.wait = denied ? wait_when_denying : Micros::zero(),
                 .reset_after = wait_when_denying};
    }
    reading.receipt.is_local = true;
  }
}

}  // namespace ratewell
