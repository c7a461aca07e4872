#include "store/redis/routing/split_job.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "store/redis/routing/slots.hpp"

namespace ratewell::redis {
namespace {

/// Positions among the whole job's charges.
using Group = std::vector<std::size_t>;

std::vector<Group> group_charges(const Job& job, Split split) {
  // The smallest limit is the likeliest to refuse and the least shared, so it is asked first.
  Group order(job.charges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](auto i) { return job.charges[i].demand.quota.capacity; });

  std::vector<Group> groups;
  std::map<std::size_t, std::size_t> group_of;
  for (const std::size_t i : order) {
    const std::size_t place = split == Split::by_slot ? slot_of(job.charges[i]) : i;
    const auto [entry, is_new] = group_of.emplace(place, groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(i);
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

  void start() {
    whole_.accepted = true;
    if (takes(whole_.operation)) return take_next();
    for (const Group& group : groups_) prepare(group, whole_.operation);
    send_prepared(&SplitJob::finish);
  }

 private:
  using Step = void (SplitJob::*)();

  struct Part final : Job {
    SplitJob* owner = nullptr;
    Group group;
    void finish() override { owner->on_finished(*this); }
  };

  void take_next() {
    if (!whole_.accepted) return undo();
    if (asked_ == groups_.size()) return finish();
    prepare(groups_[asked_++], whole_.operation);
    send_prepared(&SplitJob::take_next);
  }

  void undo() {
    const std::size_t refused = asked_ - 1;
    for (std::size_t i = 0; i < refused; ++i) {
      // Each goes back to where it was taken: Redis, or this process.
      std::array<Group, 2> by_place;
      for (const std::size_t charge : groups_[i]) {
        by_place.at(whole_.charges[charge].reading.receipt.is_local ? 1 : 0).push_back(charge);
      }
      for (const Group& group : by_place) {
        if (!group.empty()) prepare(group, Operation::undo);
      }
    }
    send_prepared(&SplitJob::look_at_the_rest);
  }

  /// A denial reports on every limit, as it stands with nothing charged.
  void look_at_the_rest() {
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (i + 1 != asked_ && decides(whole_.operation) && !whole_.failure) {
        prepare(groups_[i], Operation::peek);
      }
    }
    send_prepared(&SplitJob::finish);
  }

  void finish() {
    const std::unique_ptr<SplitJob> self(this);
    whole_.finish();
  }

  void prepare(const Group& group, Operation operation) {
    Part& part = parts_.emplace_back();
    part.owner = this;
    part.group = group;
    part.operation = operation;
    if (decides(operation)) part.deadline = whole_.deadline;
    for (const std::size_t i : group) {
      Charge& charge = part.charges.emplace_back(whole_.charges[i]);
      if (operation == Operation::undo && takes(whole_.operation)) {
        charge.demand.receipt = charge.reading.receipt;
      }
    }
  }

  void send_prepared(Step then) {
    then_ = then;
    unfinished_ = parts_.size() + 1;
    for (Part& part : parts_) send_(part);
    count_down();
  }

  void on_finished(const Part& part) {
    const bool is_aftermath = part.operation != whole_.operation;
    if (!is_aftermath) {
      whole_.accepted = whole_.accepted && part.accepted && !part.failure;
      if (part.failure) whole_.failure = part.failure;
    }
    // An undo that fails leaves a charge behind, which only errs against the caller.
    whole_.degraded = whole_.degraded || part.degraded;
    if (!part.failure && part.operation != Operation::undo) {
      for (std::size_t i = 0; i < part.charges.size(); ++i) {
        whole_.charges[part.group[i]].reading = part.charges[i].reading;
      }
    }
    count_down();
  }

  void count_down() {
    if (--unfinished_ > 0) return;
    // Posted, so that parts that are answered at once do not nest.
    scheduler_.post([this] {
      parts_.clear();
      (this->*then_)();
    });
  }

  Job& whole_;
  std::vector<Group> groups_;
  Scheduler& scheduler_;
  std::function<void(Job&)> send_;

  /// How many groups have been asked to take.
  std::size_t asked_ = 0;
  std::deque<Part> parts_;
  std::size_t unfinished_ = 0;
  Step then_ = nullptr;
};

}  // namespace

void run_in_parts(Job& job, Split split, Scheduler& scheduler, std::function<void(Job&)> send) {
  std::make_unique<SplitJob>(job, split, scheduler, std::move(send)).release()->start();
}

}  // namespace ratewell::redis
