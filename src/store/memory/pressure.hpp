#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "ratewell/options.hpp"
#include "store/memory/slot.hpp"

namespace ratewell::memory {

/// What a full table has had to do, for the log, the health report and the metrics. Thread-safe.
class Pressure {
 public:
  /// In the order in which they are tried.
  enum class Step : std::uint8_t { dropped_shadow, merged, forgot, turned_away };
  static constexpr std::array<std::string_view, 4> step_names{"dropped_shadow", "merged", "forgot",
                                                              "turned_away"};
  using Counts = std::array<std::uint64_t, step_names.size()>;

  Pressure(Log log, std::size_t max_bytes) : log_(std::move(log)), max_bytes_(max_bytes) {}

  /// Every limit that a request can reach, with its name. Until this is called, any can.
  void set_limits(std::map<LimitId, std::string> limits);
  [[nodiscard]] bool is_retired(LimitId limit) const;
  /// So that reports can name the charge's limit.
  void learn_name(const Charge& charge);
  /// It is reported for ten minutes, or until the states concerned would have expired.
  void note(Step step, LimitId limit, std::uint64_t states, Time now, Time expiry = Time::max());

  /// Whether anything is being reported.
  [[nodiscard]] bool is_on(Time now) const { return now < until_.load(std::memory_order_relaxed); }
  /// Whether this step is being reported for the charge's limit.
  [[nodiscard]] bool has_cost(Step step, const Charge& charge, Time now) const;

  /// Those that degrade answers, or the others.
  [[nodiscard]] std::vector<std::string> reports(bool degrading, Time now) const;
  [[nodiscard]] Counts counts() const;

 private:
  [[nodiscard]] std::string describe(Step step, LimitId limit) const;

  Log log_;
  std::size_t max_bytes_;
  std::atomic<Time> until_{};
  mutable std::mutex mutex_;
  std::map<LimitId, std::string> names_;
  bool knows_all_limits_ = false;
  std::map<std::pair<Step, LimitId>, Time> reported_until_;
  Counts counts_{};
};

}  // namespace ratewell::memory
