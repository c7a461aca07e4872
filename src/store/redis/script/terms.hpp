#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "model/job.hpp"

namespace ratewell::redis {

enum class Action : std::uint8_t { take = 1, refund, reset, undo, write_back, renew, settle };

Action action_of(Operation operation, const Demand& demand);

// As the script has them.
inline double number(Amount amount) { return static_cast<double>(amount); }
inline double number(Micros duration) { return number(duration.count()); }
inline double number(Time time) { return number(time.time_since_epoch()); }

/// The edges of the window at `time` and of its two neighbours.
std::array<Time, 4> boundaries_around(const Quota& quota, Time time);

/// The distinct things that a batch's charges ask, apart from their keys.
class Terms {
 public:
  explicit Terms(Time time) : time_(time) {}

  /// From 1, as Lua counts.
  std::uint16_t number_of(const Job& job, std::size_t charge);

  [[nodiscard]] std::uint16_t count() const { return static_cast<std::uint16_t>(listed_.size()); }
  [[nodiscard]] const std::string& packed() const { return packed_; }

 private:
  using Extras = std::array<double, 5>;

  void append(Operation operation, const Demand& demand, const Receipt* receipt);
  void append_for_record(Operation operation, const Charge& record);
  static Extras extras_of(const Receipt* receipt);
  [[nodiscard]] Extras extras_to_take(Operation operation, const Demand& demand) const;

  Time time_;
  std::vector<std::pair<Operation, const Demand*>> listed_;
  std::string packed_;
};

}  // namespace ratewell::redis
