#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "algorithms/bucket.hpp"
#include "model/plan.hpp"
#include "rules/native/rule_set.hpp"
#include "server/metrics/line_sink.hpp"
#include "server/trace.hpp"

namespace ratewell {

/// A JSON line for each limit that denies a request, or in shadow would. Thread-safe.
class DecisionLog {
 public:
  DecisionLog(std::string file, Notices& notices) : sink_(std::move(file), notices, dropped_) {}

  void add(const Decision& decision, const Plan& plan, const RuleSet& rules, const Trace* trace);

  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  bool is_within_rate();

  std::atomic<std::uint64_t> dropped_ = 0;
  std::mutex mutex_;
  SteadyClock clock_;
  Bucket written_;
  LineSink sink_;
};

}  // namespace ratewell
