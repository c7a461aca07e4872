#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/heavy_hitters.hpp"
#include "base/instant.hpp"
#include "model/plan.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

/// Enough to show a subject, and to find its state again.
struct SeenSubject {
  Subject subject;
  /// Otherwise it was too long to keep, and is abridged.
  bool is_whole;
  std::string state_name;
  Digest digest;
  Quota quota;
  /// The quota was its limit's own, so it follows the rules when they change.
  bool has_limits_quota;
  bool is_shadow;
};

/// For each limit, the subjects that stand out on one event loop. Each loop has its own, so the
/// lock waits only for a reader.
class TopSubjects {
 public:
  /// In the order of `list_names`.
  enum class List : std::uint8_t {
    /// Denied most in the last one to two minutes.
    denied,
    /// Admitted the most cost in that time, or holding the most slots.
    heaviest,
    /// Locked out, and seen last.
    locked,
  };
  static constexpr std::array<std::string_view, 3> list_names{"denied", "using", "locked"};

  struct Row {
    /// The same for a limit's subject in every process.
    std::uint64_t key;
    std::shared_ptr<const SeenSubject> seen;
    std::uint64_t count;
    /// Set for slots and lockouts, whose count is a standing and not a sum over time.
    std::optional<Instant> seen_at{};
  };
  /// By limit, and then by list.
  using Rows = std::map<std::string, std::array<std::vector<Row>, list_names.size()>, std::less<>>;

  void add(Operation operation, const Decision& decision, const Plan& plan, const RuleSet& rules,
           Instant now);

  /// A subject may come twice.
  void append_to(Rows& rows, Instant now);

 private:
  using Note = std::shared_ptr<const SeenSubject>;
  static constexpr std::size_t capacity = 64;

  struct Minute {
    HeavyHitters<Note> denied{capacity};
    HeavyHitters<Note> admitted{capacity};
    /// Admissions, sampled or not.
    std::uint64_t checks = 0;
  };

  struct Standing {
    Row row;
    Instant until;
  };
  using Standings = absl::flat_hash_map<std::uint64_t, Standing>;

  struct OfLimit {
    Minute this_minute;
    Minute last_minute;
    Standings slots;
    Standings lockouts;
  };

  struct Sighting;

  void add_check(OfLimit& lists, const Sighting& sighting);
  static void count(HeavyHitters<Note>& list, const Sighting& sighting, std::uint64_t weight);
  static void note_standing(Standings& standings, const Sighting& sighting, std::uint64_t count,
                            Millis length);
  void catch_up(Instant now);

  std::mutex mutex_;
  Instant minute_ends_at_{};
  absl::flat_hash_map<std::string, OfLimit> limits_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace ratewell
