#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json.hpp>

#include "server/fleet/history.hpp"
#include "store/redis/bulletin.hpp"

namespace ratewell {

/// What the other processes on this store have said of themselves.
class Peers {
 public:
  explicit Peers(std::string own_id) : own_id_(std::move(own_id)) {}

  /// Their activity goes to the history.
  void take_in(const redis::Bulletin::News& news, History& history, Instant now);

  /// Adds each to the page's list, those that are up first.
  void append_to(boost::json::array& processes, const History& history, Instant now) const;
  [[nodiscard]] std::vector<const boost::json::object*> subject_lists() const;

 private:
  struct Peer {
    /// Its latest, which has its name, rules and uptime.
    boost::json::value entry;
    Instant heard_at;
    /// Null unless it has warnings or subjects.
    boost::json::value report;
  };

  [[nodiscard]] std::string_view state_of(const Peer& peer) const;

  std::string own_id_;
  std::map<std::string, Peer> peers_;
  /// While Redis cannot be read, nobody's silence grows.
  Instant read_at_{};
};

}  // namespace ratewell
