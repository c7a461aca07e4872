#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "algorithms/state.hpp"
#include "base/histogram.hpp"
#include "ratewell/decision.hpp"

namespace ratewell {

/// What one event loop has decided. Each has its own, so the lock waits only for a scrape.
class DecisionCounts {
 public:
  static constexpr std::array<std::string_view, 5> limit_outcomes{
      "allowed", "denied", "shadow_denied", "skipped", "exempt"};
  static constexpr std::array<std::string_view, 3> request_outcomes{"allowed", "denied",
                                                                    "unjudged"};
  /// In the order of `Cause`, as far as a decision can have it.
  static constexpr std::array<std::string_view, 7> causes{
      "bad_request",   "store_unavailable", "overloaded", "store_full",
      "foreign_state", "deadline_exceeded", "conflict"};

  static constexpr std::array<std::string_view, 2> amendment_outcomes{"applied", "ignored"};

  /// By outcome, then by whether it was degraded.
  using OfLimit = std::array<std::array<std::uint64_t, 2>, limit_outcomes.size()>;

  struct Totals {
    absl::flat_hash_map<std::string, OfLimit> limits;
    /// Those started, by limit.
    absl::flat_hash_map<std::string, std::uint64_t> lockouts;
    /// Denials for a missing attribute, by limit.
    absl::flat_hash_map<std::string, std::uint64_t> missing;
    std::array<std::uint64_t, request_outcomes.size()> requests{};
    /// Among the denied.
    std::uint64_t blocked = 0;
    std::array<std::uint64_t, causes.size()> failures{};
    std::array<std::uint64_t, amendment_outcomes.size()> renewals{};
    std::array<std::uint64_t, amendment_outcomes.size()> settlements{};
    Histogram::Snapshot durations{};
  };

  /// Outcomes count for checks and reservations; failures and durations for every call.
  /// `counted_as` replaces the limits' names.
  void add(Operation operation, const Decision& decision, Micros duration,
           std::optional<std::string_view> counted_as = std::nullopt);
  void add_lockout(std::string_view limit);
  void add_to(Totals& totals) const;

 private:
  mutable std::mutex mutex_;
  Totals own_;
  Histogram durations_{Histogram::microseconds};
};

}  // namespace ratewell
