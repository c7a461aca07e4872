#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "model/state_id.hpp"
#include "store/redis/connection/resp.hpp"
#include "store/redis/settings.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// Keeps one call near a millisecond of Redis's time. A larger job goes alone.
inline constexpr std::size_t max_batch_charges = 256;

/// One call of batch.lua: its arguments, and the meaning of its reply.
class Batch {
 public:
  enum class Script : std::uint8_t { by_digest, in_full };

  /// The jobs and settings must outlive the batch.
  Batch(std::vector<Job*> jobs, const Settings& settings);

  [[nodiscard]] std::string command(Script script) const;

  /// Each of the states that it addresses, once.
  [[nodiscard]] const std::vector<StateId>& states() const { return states_; }

  /// Is told of each job that Redis decided, with the state that each of its charges left.
  using Observer = absl::FunctionRef<void(const Job&, std::span<const State* const>, Time now)>;

  /// Fills in every job's results, and finishes none. False if this is no reply to this batch.
  [[nodiscard]] bool read_reply(const Reply& reply, Observer observe) const;

 private:
  class FoundStates;

  std::string number_keys();
  [[nodiscard]] MaybeFailed read_charge(Job& job, std::size_t i, State* state, Time now) const;

  std::vector<Job*> jobs_;
  const Settings* settings_;
  /// Our own time, which chooses the calendar boundaries that Redis is sent.
  Time built_at_;
  /// For each charge in order, its key's place in KEYS. Values come first, then logs.
  std::vector<std::uint16_t> key_numbers_;
  std::vector<StateId> states_;
  std::uint16_t key_count_ = 0;
  std::uint16_t value_key_count_ = 0;
  std::size_t log_charge_count_ = 0;
  std::string arguments_;
};

}  // namespace ratewell::redis
