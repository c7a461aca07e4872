#include "store/redis/denial_cache.hpp"

#include <algorithm>

#include "base/assert.hpp"

namespace ratewell::redis {
namespace {

// How late another server's refund or reset may show.
constexpr Micros longest_kept = std::chrono::milliseconds(100);
constexpr std::size_t most_denials = 8192;
constexpr std::size_t most_charges_kept = 16;

std::uint64_t fingerprint_of(const Job& job) {
  std::uint64_t sum = job.is_for_a_denial ? 1 : 0;
  for (const Charge& charge : job.charges) sum += 2 * StateId::of(charge).low;
  return sum;
}

bool may_be_repeated(const Job& job) {
  return job.operation == Operation::check || job.is_for_a_denial;
}

}  // namespace

void ChangeTimes::note(const StateId& id, Instant now) {
  std::atomic<Instant>& latest = latest_[id.high % buckets];
  for (Instant known = latest; known < now && !latest.compare_exchange_weak(known, now);) {
  }
}

bool ChangeTimes::any_since(const StateId& id, Instant then) const {
  return latest_[id.high % buckets].load() >= then;
}

bool DenialCache::answer(Job& job, const Scheduler& scheduler) {
  // A check that follows this job must follow it to Redis.
  if (changes_ != nullptr && !decides(job.operation)) note_changes(job, scheduler.now());
  if (denials_.empty() || !may_be_repeated(job)) return false;
  const Instant now = scheduler.now();
  if (now >= all_expired_at_) denials_.clear();
  const auto found = denials_.find(fingerprint_of(job));
  if (found == denials_.end()) return false;
  const Denial& denial = found->second;
  if (now >= denial.good_until || !repeats(job, denial)) return false;

  RATEWELL_ASSERT(now >= denial.exchange.answered_at);
  // The earliest that Redis's time can be, so that a wait is never too short.
  const Time time =
      denial.exchange.ran_at + std::chrono::floor<Micros>(now - denial.exchange.answered_at);
  job.accepted = denial.was_accepted;
  for (std::size_t i = 0; i < job.charges.size(); ++i) {
    job.readings[i] =
        read(job.operation, job.accepted, job.charge(i).demand, denial.seen[i].state, time);
  }
  return true;
}

void DenialCache::learn(const Job& job, std::span<State* const> states, const Exchange& exchange) {
  if (changes_ == nullptr) return;
  if (job.accepted && job.operation != Operation::peek)
    return note_changes(job, exchange.answered_at);
  if (!may_be_repeated(job) || job.charges.size() > most_charges_kept) return;
  // A slot may come free at any moment, through any server.
  const auto has_slots = [](const Charge& charge) {
    return charge.demand.quota.tracks_reservations();
  };
  if (std::ranges::any_of(job.charges, has_slots)) return;

  Denial denial{exchange, exchange.sent_at + longest_kept, job.accepted, {}};
  for (std::size_t i = 0; i < job.charges.size(); ++i) {
    const Charge& charge = job.charges[i];
    denial.seen.push_back({StateId::of(charge), charge.demand, *states[i]});
    // From the sending, so that it ends no later than the wait does.
    const Micros wait = job.readings[i].wait.value_or(longest_kept);
    if (wait > Micros::zero())
      denial.good_until = std::min(denial.good_until, exchange.sent_at + wait);
  }
  if (denials_.size() >= most_denials) denials_.clear();
  all_expired_at_ = std::max(all_expired_at_, denial.good_until);
  denials_.insert_or_assign(fingerprint_of(job), std::move(denial));
}

void DenialCache::note_changes(const Job& job, Instant now) {
  for (const Charge& charge : job.charges) changes_->note(StateId::of(charge), now);
}

bool DenialCache::repeats(const Job& job, const Denial& denial) const {
  return std::ranges::equal(job.charges, denial.seen, [&](const Charge& charge, const Seen& seen) {
    return charge.demand == seen.demand && StateId::of(charge) == seen.id &&
           !changes_->any_since(seen.id, denial.exchange.sent_at);
  });
}

}  // namespace ratewell::redis
