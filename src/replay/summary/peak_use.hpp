#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "algorithms/reserving.hpp"
#include "replay/summary/subject_sample.hpp"
#include "replay/summary/summary.hpp"

namespace ratewell::replay {

/// The most that each subject of one limit asked for in a period, had nothing been denied. A window
/// is measured as its own algorithm counts, and a bucket as a sliding log does. Under a
/// concurrency limit it is the most that was held at once, by those that were admitted or not.
class PeakUse {
 public:
  /// A request under an override adds to the use, but N has no say in it, so it sets no peak.
  void add(std::uint64_t subject, Operation operation, const Demand& demand,
           const std::optional<Hold>& hold, Time now, bool sets_peak);

  [[nodiscard]] const SubjectSample& sample() const { return sample_; }
  /// No range spans `count`.
  [[nodiscard]] Peaks summarise(Amount count) const;

 private:
  struct Use {
    State exact;
    /// A log under a count above 1,000 rounds its times, and so finds a little more.
    State rounded;
    Amount peak = -1;
  };

  void drop_idle(Time now);

  absl::flat_hash_map<std::uint64_t, Use> live_;
  /// By subject, id, and whether it is for the rounded state.
  absl::flat_hash_map<std::tuple<std::uint64_t, std::uint64_t, bool>, ReservationRecord> records_;
  std::size_t drop_idle_at_ = 0;
  SubjectSample sample_;
  Amount highest_ = 0;
};

}  // namespace ratewell::replay
