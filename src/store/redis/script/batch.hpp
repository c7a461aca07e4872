#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "model/state_id.hpp"
#include "store/redis/connection/resp.hpp"
#include "store/redis/script/scripts.hpp"
#include "store/redis/settings.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// Keeps one call near a millisecond of Redis's time. A larger job goes alone.
inline constexpr std::size_t max_batch_charges = 256;

/// One script call: its arguments, and the meaning of its reply.
class Batch {
 public:
  enum class Script : std::uint8_t { by_digest, in_full };

  /// The jobs and settings must outlive the batch. With `is_anchored` they have one subject, and
  /// the call's first key depends on that alone, for a proxy that routes by the whole first key.
  Batch(std::vector<Job*> jobs, const Settings& settings, bool is_anchored = false);

  /// After this, by Redis's clock, the script runs nothing and answers LATE. The epoch means never.
  void set_latest(Time latest);

  [[nodiscard]] std::string command(Script script) const;

  /// Leaves the script for whole batches with the server that has this key, and changes nothing.
  static std::string command_that_only_loads(std::string_view key);

  /// Each of the states that it addresses, once.
  [[nodiscard]] const std::vector<StateId>& states() const { return states_; }

  /// Is told of each job that Redis decided, with the state that each of its charges left.
  using Observer = absl::FunctionRef<void(Job&, std::span<State* const>, Time now)>;

  /// Fills in every job's results, and finishes none. False if this is no reply to this batch.
  [[nodiscard]] bool read_reply(const Reply& reply, Observer observe) const;

  /// Whether this is a script's reply to a batch that it carried out.
  static bool has_run(const Reply& reply);
  /// Which of a call's jobs were carried out, for when the jobs themselves are gone.
  static std::vector<bool> accepted_jobs(const Reply& reply, std::size_t job_count);

 private:
  class FoundStates;

  std::string number_keys();
  [[nodiscard]] MaybeFailed read_charge(Job& job, std::size_t i, State* state, Time now) const;

  std::vector<Job*> jobs_;
  const Settings* settings_;
  /// Our own time, which chooses the calendar boundaries that Redis is sent.
  Time built_at_;
  const ScriptSource* script_;
  /// For each charge in order, its key's place in KEYS. Values come first.
  std::vector<std::uint16_t> key_numbers_;
  std::vector<StateId> states_;
  std::uint16_t key_count_ = 0;
  std::uint16_t value_key_count_ = 0;
  /// What the reply has for the logs, and for reservations.
  std::size_t log_bytes_ = 0;
  std::size_t reservation_bytes_ = 0;
  std::size_t argument_count_ = 0;
  std::string arguments_;
  std::size_t latest_offset_ = 0;
};

}  // namespace ratewell::redis
