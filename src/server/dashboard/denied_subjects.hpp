#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "base/heavy_hitters.hpp"
#include "base/instant.hpp"
#include "model/plan.hpp"

namespace ratewell {

/// The subjects that one event loop has denied most in the last one to two minutes. Each loop has
/// its own, so the lock waits only for a reader.
class DeniedSubjects {
 public:
  /// Enough to show a subject, and to find its state again.
  struct Note {
    std::string name;
    Subject subject;
    std::string state_name;
    Digest digest;
    Quota quota;
  };
  using Entry = HeavyHitters<Note>::Entry;

  void add(const Decision& decision, const Plan& plan, Instant now);
  void clear();
  /// A subject may come twice.
  void append_to(std::vector<Entry>& entries, Instant now);

 private:
  static constexpr std::size_t capacity = 100;

  void catch_up(Instant now);

  std::mutex mutex_;
  Instant minute_ends_at_{};
  HeavyHitters<Note> this_minute_{capacity};
  HeavyHitters<Note> last_minute_{capacity};
};

}  // namespace ratewell
