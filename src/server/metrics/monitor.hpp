#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <boost/json/object.hpp>

#include "limiter/store_factory.hpp"
#include "server/dashboard/top_subjects.hpp"
#include "server/metrics/decision_counts.hpp"
#include "server/metrics/decision_log.hpp"
#include "server/metrics/notices.hpp"
#include "server/reload/live_rules.hpp"
#include "server/server_options.hpp"
#include "server/stop_notice.hpp"

namespace ratewell {

/// Gathers what the server knows about itself, for its operators. Thread-safe.
class Monitor {
 public:
  /// `tls` is the listeners', if they have it.
  Monitor(const StoreFactory& stores, const LiveRules& rules, TlsContext* tls, std::size_t loops)
      : notices(stores.log()),
        stores_(stores),
        rules_(rules),
        tls_(tls),
        counts_(loops),
        subjects_(loops) {}

  const Instant started = std::chrono::steady_clock::now();
  Notices notices;
  StopNotice stop_notice;
  /// Null unless one is asked for.
  std::unique_ptr<DecisionLog> decision_log;
  Audit audit;
  std::atomic<std::int64_t> connections = 0;
  DecisionCounts& counts_of(std::size_t loop) { return counts_.at(loop); }
  TopSubjects& subjects_on(std::size_t loop) { return subjects_.at(loop); }

  [[nodiscard]] DecisionCounts::Totals totals() const;
  /// Of all loops.
  [[nodiscard]] TopSubjects::Rows top_subjects(Instant now);
  /// Says what an operator has done, and from where.
  void log_change(const IpAddress& peer, std::string_view change) const {
    const std::string line = fmt::format("{} {}", peer.text(), change);
    audit ? audit(line) : stores_.log()(LogLevel::info, line);
  }

  void log_reset(const IpAddress& peer, std::string_view subject, const Decision& decision) const;

  [[nodiscard]] const StoreFactory& stores() const { return stores_; }
  [[nodiscard]] LiveRules::Status rules() const { return rules_.status(); }

  [[nodiscard]] boost::json::object health(bool may_see_rules) const;
  /// In Prometheus's text format. There is no series for any client.
  [[nodiscard]] std::string metrics_text() const;

 private:
  [[nodiscard]] std::vector<std::string> warnings(const StoreStatus& store) const;

  const StoreFactory& stores_;
  const LiveRules& rules_;
  TlsContext* tls_;
  std::vector<DecisionCounts> counts_;
  std::vector<TopSubjects> subjects_;
};

}  // namespace ratewell
