#pragma once

#include <deque>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/heavy_hitters.hpp"
#include "model/plan.hpp"
#include "replay/summary/peak_use.hpp"
#include "replay/summary/summary.hpp"

namespace ratewell::replay {

/// Sums up a replay as it goes, in memory that does not grow with its length.
class Tally {
 public:
  explicit Tally(const RuleSet& rules);

  /// For a decision that did not fail.
  void add(const Record& record, const Decision& decision, const Plan& plan);
  [[nodiscard]] Summary summarise(const LineCounts& lines) const;

 private:
  struct OfLimit {
    LimitSummary summary;
    PeakUse peaks{};
    SubjectSample affected{};
    HeavyHitters<Subject> denied_most{50'000};
  };

  OfLimit& add_limit(std::string_view name, std::string rule, const Quota& quota);
  OfLimit& of(const PlannedCharge& planned);
  void count_check(Time time, const Decision& decision);
  void note_attribute(std::string_view name);
  void note_what_the_log_lacks(const Limit& rule, LimitSummary& summary) const;
  [[nodiscard]] LimitSummary summarise(const OfLimit& limit) const;

  const RuleSet& rules_;
  std::deque<OfLimit> limits_;
  absl::flat_hash_map<std::string, OfLimit*> by_name_;
  /// Attributes that a limit reads, and that no record has had.
  absl::flat_hash_set<std::string> never_seen_;
  Time from_ = Time::max();
  Time to_{};
  Outcomes requests_;
  std::uint64_t shadow_denied_ = 0;
  Traffic traffic_;
};

}  // namespace ratewell::replay
