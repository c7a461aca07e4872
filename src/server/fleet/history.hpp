#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include <boost/json.hpp>

#include "base/instant.hpp"
#include "server/fleet/activity.hpp"

namespace ratewell {

/// The fleet's activity over the last 15 minutes, in even steps.
class History {
 public:
  static constexpr std::chrono::seconds step{10};
  static constexpr std::int64_t step_count = 90;
  static constexpr std::chrono::seconds length = step * step_count;

  void add(const std::string& process, const Activity& activity, Instant at, Instant now);

  [[nodiscard]] std::uint64_t checks_by(const std::string& process) const;

  /// Adds the series of all requests, and each limit's.
  void write_to(boost::json::object& live, Instant now) const;

 private:
  struct Step {
    Activity activity;
    std::map<std::string, std::uint64_t> checks_by_process;
  };

  /// By their number, counted from the steady clock's start.
  std::map<std::int64_t, Step> steps_;
};

}  // namespace ratewell
