#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

#include "ratewell/options.hpp"
#include "store/memory/table.hpp"
#include "store/store.hpp"

namespace ratewell::memory {

/// State in this process. Thread-safe; a job is finished before `submit` returns.
class MemoryStore final : public Store {
 public:
  explicit MemoryStore(const Options& options);

  void submit(Job& job) override;
  [[nodiscard]] bool finishes_at_once() const override { return true; }

  [[nodiscard]] Time now() const { return clock_->now() + lead_.load(std::memory_order_relaxed); }
  /// Runs the store's time ahead of its clock, if that is behind `time`. Returns by how much.
  Micros never_before(Time time);

  Table<State>& table() { return table_; }

 private:
  struct Place;

  Place place_of(const Charge& charge);
  void run_single(Job& job);
  void run_multiple(Job& job);
  void run_locked(Job& job, std::span<Place> places, std::span<Account> accounts);
  static void change_reservation(Job& job, std::size_t record, std::span<Place> places,
                                 std::span<const Account> accounts, Time now);
  static void find_states(const Job& job, std::span<Place> places, std::span<Account> accounts);
  bool reserve_room(Job& job, std::span<Place> places, Time now);
  void keep_changes(const Job& job, std::span<Place> places, Time now);
  void note_standing(Slot<State>& slot, const Charge& charge, const Reading& reading) const;
  [[nodiscard]] OnStoreFailure policy_of(const Charge& charge) const {
    return charge.on_store_failure.value_or(default_policy_);
  }

  std::shared_ptr<const Clock> clock_;
  std::atomic<Micros> lead_{};
  std::size_t max_bytes_;
  OnStoreFailure default_policy_;
  Table<State> table_;
};

}  // namespace ratewell::memory
