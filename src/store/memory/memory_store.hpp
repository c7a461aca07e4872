#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "ratewell/clock.hpp"
#include "store/memory/shard.hpp"
#include "store/store.hpp"

namespace ratewell::memory {

/// State in this process. Thread-safe; a job is finished before `submit` returns.
class MemoryStore final : public Store {
 public:
  MemoryStore(std::shared_ptr<const Clock> clock, std::size_t max_bytes);

  void submit(Job& job) override;
  [[nodiscard]] bool finishes_at_once() const override { return true; }

  /// Holds a copy of a state that lives in Redis, if there is room.
  void remember(const Charge& charge, const State& state, Time seen_at);

  /// Drops expired state. A thread of the store's own calls this every few seconds.
  void sweep();
  /// How many states are held, with those expired but not yet swept.
  [[nodiscard]] std::size_t size();

 private:
  struct Place;

  Place place_of(const Charge& charge);
  void run_single(Job& job);
  void run_multiple(Job& job);
  void run_locked(Job& job, std::span<Place> places, std::span<Account> accounts);
  [[nodiscard]] bool find_states(const Job& job, std::span<Place> places, Time now) const;
  static void write_back(std::span<Place> places, Time now);
  void sweep_until(const std::stop_token& stop);

  std::shared_ptr<const Clock> clock_;
  std::size_t max_bytes_;
  std::vector<Shard> shards_;
  std::size_t shard_bytes_;
  std::jthread sweeper_;
};

}  // namespace ratewell::memory
