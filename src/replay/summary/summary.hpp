#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "algorithms/quota.hpp"
#include "replay/recording.hpp"

// What a replay found. Users' text in it is in printable ASCII.

namespace ratewell::replay {

struct Outcomes {
  std::uint64_t allowed = 0;
  std::uint64_t denied = 0;

  [[nodiscard]] std::uint64_t total() const { return allowed + denied; }
  void add(bool is_allowed) { ++(is_allowed ? allowed : denied); }
};

/// Outcomes in each step of time, from `start` on.
struct Traffic {
  Time start{};
  std::chrono::seconds step{1};
  std::vector<Outcomes> steps{};
};

/// The subjects whose peak use in a period was from `least` to `most`.
struct PeakRange {
  Amount least = 0;
  Amount most = 0;
  std::uint64_t subjects = 0;
};

struct Peaks {
  std::vector<PeakRange> ranges{};
  /// The least N that would have denied nothing to this share of the subjects.
  Amount for_99 = 0;
  Amount for_99_9 = 0;
  Amount for_all = 0;
};

struct DeniedSubject {
  std::string subject;
  std::uint64_t denied = 0;
};

struct LimitSummary {
  std::string name;
  std::string rule;
  Quota quota;
  /// The rest of the rule, a line each: "for path=/login", "or 50/s sliding_log for plan=pro".
  std::vector<std::string> clauses{};
  /// Its denials turned nobody away.
  bool is_shadow = false;
  Outcomes requests{};
  /// Requests that had another quota than `quota`, and so set no peak.
  std::uint64_t overridden = 0;
  /// Of the denials, those under `on_missing: deny` for lack of `lacked`. They have no subject.
  std::uint64_t denied_for_lack = 0;
  std::string lacked{};
  /// Requests that it would have needed the attribute `missing` to judge.
  std::uint64_t not_judged = 0;
  std::string missing{};
  /// Attributes that it also reads, and that no request had.
  std::vector<std::string> judged_without{};
  std::uint64_t subjects_seen = 0;
  std::uint64_t subjects_affected = 0;
  /// There were too many subjects to keep, so the figures on them come from a sample.
  bool is_estimated = false;
  Peaks peaks{};
  std::vector<DeniedSubject> denied_most{};
  Traffic traffic{};
};

struct Summary {
  LineCounts lines;
  Time from;
  Time to;
  Outcomes requests;
  /// Requests that were admitted, and that a shadow limit would have denied.
  std::uint64_t shadow_denied = 0;
  Traffic traffic;
  std::vector<LimitSummary> limits{};
};

std::string to_text(const Summary& summary);
/// The part of the text on lines that were not read as they stand. Empty if there were none.
std::string to_text(const LineCounts& lines);
std::string to_json(const Summary& summary);
/// One page that needs no other file.
std::string to_html(const Summary& summary);

}  // namespace ratewell::replay
