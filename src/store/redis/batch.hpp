#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "store/redis/settings.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// Keeps one call near a millisecond of Redis's time. A larger job goes alone.
inline constexpr std::size_t max_batch_charges = 256;

/// One call of scripts/batch.lua: its arguments, and the meaning of its reply.
class Batch {
 public:
  enum class Script : std::uint8_t { by_digest, in_full };

  /// The jobs and settings must outlive the batch.
  Batch(std::vector<Job*> jobs, const Settings& settings);

  [[nodiscard]] std::string command(Script script) const;

  /// Fills in every job's results, and finishes none. False if this is no reply to this batch.
  [[nodiscard]] bool read_reply(std::string_view reply) const;

 private:
  [[nodiscard]] MaybeFailed read_job(Job& job, std::string_view reply, Time now) const;

  std::vector<Job*> jobs_;
  const Settings* settings_;
  /// Our own time, which chooses the calendar boundaries that Redis is sent.
  Time built_at_;
  std::size_t charge_count_ = 0;
  std::size_t argument_count_ = 0;
  std::string arguments_;
};

}  // namespace ratewell::redis
