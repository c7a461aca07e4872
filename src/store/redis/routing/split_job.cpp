#include "store/redis/routing/split_job.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "model/job_group.hpp"
#include "model/reservation_charges.hpp"
#include "store/redis/routing/slots.hpp"

namespace ratewell::redis {
namespace {

/// Positions among the whole job's charges.
using ChargeIndexes = std::vector<std::size_t>;

/// What cannot be taken apart: the charges of a reservation under one limit, or any other charge.
std::vector<ChargeIndexes> units_of(const Job& job, const ChargeIndexes& charges) {
  std::vector<ChargeIndexes> units;
  for (const std::size_t i : charges) {
    const bool is_record = job.charge(i).hold != nullptr && job.operation != Operation::reset;
    ChargeIndexes unit(is_record ? i + 1 - first_of_reservation(job, i) : 1);
    std::iota(unit.begin(), unit.end(), i + 1 - unit.size());
    units.resize(units.size() + 1 - unit.size());
    units.push_back(std::move(unit));
  }
  return units;
}

std::vector<ChargeIndexes> group_charges(const Job& job, Split split) {
  ChargeIndexes all(job.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<ChargeIndexes> units = units_of(job, all);
  // The smallest limit is the likeliest to refuse and the least shared, so it is asked first.
  std::ranges::stable_sort(units, {}, [&](const ChargeIndexes& unit) {
    return job.charge(unit[0]).demand.quota.capacity;
  });

  std::vector<ChargeIndexes> groups;
  std::map<std::pair<std::size_t, Digest>, std::size_t> group_of;
  for (const ChargeIndexes& unit : units) {
    std::pair<std::size_t, Digest> place{unit[0], {}};
    if (split == Split::by_slot) place = {slot_of(job.charge(unit[0])), {}};
    if (split == Split::by_tag) place = {0, job.charge(unit[0]).subject};
    const auto [entry, is_new] = group_of.emplace(place, groups.size());
    std::ranges::copy(unit,
                      std::back_inserter(is_new ? groups.emplace_back() : groups[entry->second]));
  }
  return groups;
}

/// Owns itself, from `start` until it has finished the whole job.
class SplitJob {
 public:
  SplitJob(Job& whole, Split split, Scheduler& scheduler, std::function<void(Job&)> send)
      : whole_(whole),
        groups_(group_charges(whole, split)),
        scheduler_(scheduler),
        send_(std::move(send)) {}

  void start(AnswerAtOnce repeats_a_denial) {
    whole_.accepted = true;
    // Else each repeat would take from the earlier parts, only to give it back.
    for (std::size_t i = 0; i < groups_.size() && whole_.operation == Operation::check; ++i) {
      InlineJob part;
      for (const std::size_t charge : groups_[i]) part.add(whole_.charge(charge));
      if (!repeats_a_denial(part)) continue;
      merge_status(part, i);
      asked_ = i + 1;
      return peek_other_parts();
    }
    if (takes(whole_.operation)) return take_next();
    for (std::size_t i = 0; i < groups_.size(); ++i) add_part(i, whole_.operation);
    run_parts(&SplitJob::finish);
  }

 private:
  using Step = void (SplitJob::*)();

  void take_next() {
    if (!whole_.accepted) return undo();
    if (asked_ == groups_.size()) return finish();
    add_part(asked_++, whole_.operation);
    run_parts(&SplitJob::take_next);
  }

  void undo() {
    const std::size_t refused = asked_ - 1;
    for (std::size_t i = 0; i < refused; ++i) {
      // One by one, since each goes back to where it was taken: Redis, or this process.
      for (const ChargeIndexes& unit : units_of(whole_, groups_[i])) {
        Job& part = parts_.add(i, Operation::undo);
        for (const std::size_t charge : unit)
          part.add(whole_.charge(charge), whole_.readings[charge].receipt);
      }
    }
    run_parts(&SplitJob::peek_other_parts);
  }

  /// A denial reports on every limit, as it stands with nothing charged.
  void peek_other_parts() {
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (i + 1 != asked_ && decides(whole_.operation) && !whole_.failure) {
        add_part(i, Operation::peek);
      }
    }
    run_parts(&SplitJob::finish);
  }

  void finish() {
    const std::unique_ptr<SplitJob> self(this);
    whole_.finish();
  }

  void add_part(std::size_t group, Operation operation) {
    Job& part = parts_.add(group, operation, whole_.deadline);
    part.is_for_a_denial = whole_.is_for_a_denial || operation != whole_.operation;
    for (const std::size_t i : groups_[group]) {
      whole_.receipts.empty() ? part.add(whole_.charge(i))
                              : part.add(whole_.charge(i), whole_.receipts[i]);
    }
  }

  void run_parts(Step then) {
    parts_.run(send_, [this, then](const JobGroup::Members& parts) {
      for (const JobGroup::Member& part : parts) merge_status(part, part.index);
      // Posted, so that parts that are answered at once do not nest.
      scheduler_.post([this, then] { (this->*then)(); });
    });
  }

  void merge_status(const Job& part, std::size_t group) {
    // An undo that fails leaves a charge behind, which only errs against the caller.
    if (part.operation == whole_.operation) {
      whole_.accepted = whole_.accepted && part.accepted && !part.failure;
      if (part.failure) whole_.failure = part.failure;
    }
    whole_.degraded = whole_.degraded || part.degraded;
    if (part.failure || part.operation == Operation::undo) return;
    for (std::size_t i = 0; i < part.size(); ++i) {
      whole_.readings[groups_[group][i]] = part.readings[i];
    }
  }

  Job& whole_;
  std::vector<ChargeIndexes> groups_;
  Scheduler& scheduler_;
  std::function<void(Job&)> send_;

  /// How many groups have been asked to take.
  std::size_t asked_ = 0;
  JobGroup parts_;
};

}  // namespace

void run_in_parts(Job& job, Split split, Scheduler& scheduler, AnswerAtOnce repeats_a_denial,
                  std::function<void(Job&)> send) {
  std::make_unique<SplitJob>(job, split, scheduler, std::move(send))
      .release()
      ->start(repeats_a_denial);
}

}  // namespace ratewell::redis
