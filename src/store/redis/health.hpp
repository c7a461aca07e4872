#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/histogram.hpp"
#include "ratewell/options.hpp"
#include "store/redis/connection/link.hpp"

namespace ratewell::redis {

/// How the servers are doing, pooled over all event loops so that each change is logged once.
/// Thread-safe.
class Health {
 public:
  explicit Health(Log log) : log_(std::move(log)) {}

  // A server is down while any reporter says so. Saying the same again does no harm.
  void report_down(const void* reporter, const std::string& server, const Fault& fault);
  void report_up(const void* reporter, const std::string& server,
                 std::string_view how = "is usable again");

  /// Something that an operator should mend, though calls are answered. An empty one withdraws it.
  void set_warning(const std::string& topic, const std::optional<std::string>& warning);
  /// Logs where the data is, if that is news.
  void report_layout(const std::string& layout);

  /// Of script calls: the microseconds until the reply, and the number of jobs.
  Histogram call_durations{Histogram::microseconds};
  Histogram batch_sizes{Histogram::sizes};

  /// One for each failing server.
  [[nodiscard]] std::vector<std::string> problems() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Outage {
    std::set<const void*> reporters;
    std::string problem;
    bool needs_operator = false;
  };

  Log log_;
  mutable std::mutex mutex_;
  std::map<std::string, Outage> outages_;
  std::map<std::string, std::string> warnings_;
  std::string layout_;
};

}  // namespace ratewell::redis
