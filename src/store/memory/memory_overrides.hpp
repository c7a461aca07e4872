#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/overrides/override_store.hpp"

namespace ratewell::memory {

/// Overrides that this process alone has. `done` is called before a change returns.
class MemoryOverrides final : public OverrideStore {
 public:
  explicit MemoryOverrides(OverrideTable& table) : table_(table) {}

  void put(std::vector<NewOverride> overrides, Done done) override;
  void lift(OverrideId id, Done done) override;

  OverrideTable& table() { return table_; }

  // For `Persistence`.

  /// Applies a segment. False if it is malformed.
  bool load(std::string_view segment);
  [[nodiscard]] bool needs_saving();

  struct Segment {
    std::string bytes;
    /// It has all the overrides, and replaces the earlier segments.
    bool is_whole;
  };
  /// What has changed since the last call. Changes are collected only after the first.
  Segment take_segment(bool must_be_whole);

 private:
  Result<std::vector<OverrideRecord>> store(std::vector<NewOverride> overrides);
  void apply(std::vector<OverrideRecord> records);
  [[nodiscard]] bool is_mostly_out_of_date() const {
    return in_segments_ > 2 * table_.counts().total;
  }

  OverrideTable& table_;
  std::mutex mutex_;
  Time last_created_{};
  std::optional<std::string> unsaved_;
  /// How many records the segments hold, with the unsaved.
  std::size_t in_segments_ = 0;
};

}  // namespace ratewell::memory
