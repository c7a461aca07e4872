#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <boost/json.hpp>

#include "io/scheduler.hpp"
#include "server/fleet/peers.hpp"
#include "server/metrics/monitor.hpp"

namespace ratewell {

/// What the dashboard shows of all the servers on this store. Each tells the others of its activity
/// every two seconds, and reads theirs only while someone is looking.
///
/// It lives on the first event loop, and may be called from any thread.
class FleetView {
 public:
  /// `address` is where this server listens.
  FleetView(Scheduler& scheduler, Monitor& monitor, const HostPort& address);

  using Described = std::function<void(std::string json)>;
  void describe(Described done);

  /// Tells the others, ahead of whatever the store sends as it closes.
  void say_goodbye();

 private:
  struct Unsent {
    boost::json::object entry;
    Instant at;
  };

  void tick();
  void collect(Instant now);
  void queue_entry(Instant now);
  void publish(Instant now);
  [[nodiscard]] boost::json::object own_standing() const;
  void answer_all(bool is_partial);

  Scheduler& scheduler_;
  Monitor& monitor_;
  std::string id_;
  std::string name_;
  /// Nothing on the memory store.
  std::optional<redis::Bulletin> bulletin_;
  std::unique_ptr<Timer> ticker_;
  Instant next_tick_;

  History history_;
  Peers peers_{id_};
  /// This process's totals when they last went to the history.
  Activity collected_;
  /// What has gone there since the last entry.
  Activity unqueued_;
  std::deque<Unsent> unsent_;
  std::int64_t last_number_ = 0;
  bool is_publishing_ = false;
  std::vector<Described> waiting_;
};

}  // namespace ratewell
