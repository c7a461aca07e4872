#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include <absl/functional/function_ref.h>

#include "limiter/store_factory.hpp"
#include "model/plan.hpp"
#include "ratewell/rules.hpp"
#include "replay/formats/record.hpp"

namespace ratewell::replay {

/// Judges records at their own times. On Redis it keeps to keys of its own, and removes them.
class Replayer {
 public:
  /// Throws `ConfigError`.
  Replayer(Rules rules, const Options& options);
  ~Replayer();

  using Observer = absl::FunctionRef<void(const Decision&, const Plan&)>;

  /// Records must come in time order.
  void judge(const Record& record, Observer observe);

 private:
  void note_keys(const Plan& plan);
  void remove_keys();

  std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  Rules rules_;
  StoreFactory stores_;
  std::shared_ptr<Store> store_;
  /// A charge for each Redis key that was addressed. Finding them by SCAN needs more permission.
  std::map<std::string, Charge> touched_;
  /// For those that are of reservations.
  std::deque<Hold> holds_;
};

}  // namespace ratewell::replay
