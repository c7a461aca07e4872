#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "ratewell/options.hpp"

namespace ratewell::redis {

/// Which servers are failing, pooled over all event loops so that a change is logged once.
/// Thread-safe.
class Health {
 public:
  explicit Health(Log log) : log_(std::move(log)) {}

  /// Each `report_down` by a connection is later matched by one `report_up`.
  void report_down(const std::string& server, const std::string& problem);
  void report_up(const std::string& server);

  /// Nothing while every server is usable.
  [[nodiscard]] std::optional<std::string> problem() const;

 private:
  struct Outage {
    int connections = 0;
    std::string problem;
  };

  Log log_;
  mutable std::mutex mutex_;
  std::map<std::string, Outage> outages_;
};

}  // namespace ratewell::redis
