#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "base/instant.hpp"

namespace ratewell::outage {

/// How many processes share the store, as their heartbeats in Redis show. Thread-safe.
class Fleet {
 public:
  /// A `fixed_size` above 0 overrides the count.
  explicit Fleet(std::int64_t fixed_size);

  [[nodiscard]] std::int64_t size() const {
    return fixed_size_ > 0 ? fixed_size_ : counted_.load();
  }
  [[nodiscard]] const std::string& own_id() const { return own_id_; }

  struct Beat {
    /// This process has been heard for long enough that the others would have been too. Only then
    /// is their silence taken for their end, and not for an outage that all shared.
    bool is_settled;
  };
  /// Whoever gets a beat sends it.
  std::optional<Beat> take_beat_if_due(Instant now);
  void on_counted(std::int64_t count, Instant now);
  /// No beat is due after this.
  void leave();

 private:
  [[nodiscard]] bool is_settled(Instant now) const;

  std::int64_t fixed_size_;
  std::string own_id_;
  std::atomic<std::int64_t> counted_ = 1;
  std::mutex mutex_;
  Instant due_at_{};
  std::optional<Instant> heard_at_;
  Instant heard_since_{};
  Instant changed_at_{};
  /// When the count was last at least `counted_`.
  Instant confirmed_at_{};
};

}  // namespace ratewell::outage
