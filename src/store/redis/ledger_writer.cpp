#include "store/redis/ledger_writer.hpp"

#include <utility>

#include "store/redis/script/keys.hpp"

namespace ratewell::redis {

bool LedgerWriter::send_ahead(const Job& job) {
  outage::Replicas& replicas = context_.fallback->replicas;
  if (replicas.open_ledgers == 0) return true;
  std::vector<outage::WriteBack> entries;
  bool may_follow = true;
  for (const Charge& charge : job.charges) {
    if (job.operation == Operation::write_back && charge.demand.quota.tracks_reservations()) break;
    may_follow = replicas.claim(StateId::of(charge), this, entries) && may_follow;
  }
  if (!entries.empty()) deliver(std::move(entries), [](bool /*has_all_arrived*/) {});
  return may_follow;
}

void LedgerWriter::drain() {
  outage::Replicas& replicas = context_.fallback->replicas;
  if (is_draining_ || replicas.open_ledgers == 0) return;
  const std::size_t most = topology_.least_batch_limit();
  if (most == 0) return;
  auto entries = replicas.claim_any(this, most, [this](const Digest& subject) {
    const Node* node = topology_.node_for(
        context_.grouping == Grouping::by_slot ? slot_of(hash_tag_of(subject)) : 0);
    return node != nullptr && node->session() != nullptr;
  });
  if (entries.empty()) return;
  is_draining_ = true;
  deliver(std::move(entries), [this](bool has_all_arrived) {
    is_draining_ = false;
    if (has_all_arrived) drain();
  });
}

void LedgerWriter::deliver(std::vector<outage::WriteBack> entries, std::function<void(bool)> done) {
  const auto delivery = deliveries_.emplace(deliveries_.end());
  delivery->entries = std::move(entries);
  delivery->charges.reserve(delivery->entries.size());
  for (auto& [limit, subject, demand, receipt, hold, change] : delivery->entries) {
    if (hold) hold->deferred = &change;
    // It has a ledger, so its policy was `local`, whatever the default is.
    delivery->charges.push_back({limit, subject, demand, OnStoreFailure::local, limit});
    Job& job = delivery->jobs.add(0, Operation::write_back);
    hold ? delivery->reservations.emplace_back(delivery->charges.back(), *hold).add_to(job)
         : job.add(delivery->charges.back());
    job.receipts.assign(job.size(), receipt);
  }
  delivery->jobs.run(send_,
                     [this, delivery, done = std::move(done)](const JobGroup::Members& jobs) {
                       bool has_all_arrived = true;
                       for (const Job& job : jobs)
                         has_all_arrived = conclude(job) && has_all_arrived;
                       deliveries_.erase(delivery);
                       done(has_all_arrived);
                     });
}

bool LedgerWriter::conclude(const Job& job) const {
  using Outcome = outage::Replicas::Outcome;
  if (!job.failure) return job.is_amendment() ? !job.degraded : job.accepted;
  const bool is_hopeless = job.failure->cause == Cause::foreign_state;
  outage::Fallback& fallback = *context_.fallback;
  if (!job.is_amendment()) {
    fallback.replicas.settle({StateId::of(job.charge(0)), job.receipts[0].ledger_id},
                             outage::Ledger::Fate::sending,
                             is_hopeless ? Outcome::never_will : Outcome::not_run);
  } else if (is_hopeless) {
    fallback.reservations.on_arrived(job);
  } else {
    fallback.reservations.on_unsent(job, /*may_have_run=*/false);
  }
  return is_hopeless;
}

}  // namespace ratewell::redis
