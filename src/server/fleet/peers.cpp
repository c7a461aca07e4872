#include "server/fleet/peers.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json.hpp>

#include "wire/json_fields.hpp"

namespace ratewell {
namespace {

/// Three of its entries, and a little more.
constexpr std::chrono::seconds silence_of_the_gone(7);

boost::json::value parsed(std::string_view text) {
  auto json = parse_json(text);
  return json ? std::move(*json) : nullptr;
}

}  // namespace

void Peers::take_in(const redis::Bulletin::News& news, History& history, Instant now) {
  for (const auto& [written_at, text] : news.entries) {
    boost::json::value entry = parsed(text);
    const std::string id = text_in(entry, "id");
    if (id.empty() || id == own_id_) continue;
    Peer& peer = peers_[id];
    // One whose reply was lost is written again.
    if (number_in(entry, "number") <= number_in(peer.entry, "number")) continue;
    history.add(id, Activity::from_json(entry),
                written_at - std::min<Millis>(Millis(number_in(entry, "age_ms")), History::length),
                now);
    peer.entry = std::move(entry);
    peer.heard_at = written_at;
  }
  std::erase_if(peers_,
                [&](const auto& each) { return each.second.heard_at + History::length < now; });
  for (auto& [id, peer] : peers_) peer.report = nullptr;
  for (const auto& item : news.reports) {
    boost::json::value report = parsed(item.text);
    const auto peer = peers_.find(text_in(report, "id"));
    // A process with nothing to report sends none, so an older one is out of date.
    if (peer != peers_.end() &&
        number_in(report, "number") == number_in(peer->second.entry, "number"))
      peer->second.report = std::move(report);
  }
  read_at_ = now;
}

std::string_view Peers::state_of(const Peer& peer) const {
  if (field_in(peer.entry, "has_stopped") == true) return "stopped";
  return peer.heard_at + silence_of_the_gone < read_at_ ? "gone" : "up";
}

void Peers::append_to(boost::json::array& processes, const History& history, Instant now) const {
  for (const auto& [id, peer] : peers_) {
    const boost::json::array& problems = array_in(peer.report, "problems");
    processes.push_back({{"id", id},
                         {"name", text_in(peer.entry, "name")},
                         {"is_this", false},
                         {"state", state_of(peer)},
                         {"silent_ms", (now - peer.heard_at) / Millis(1)},
                         {"uptime_ms", number_in(peer.entry, "uptime_ms")},
                         {"rules_version", text_in(peer.entry, "rules")},
                         {"status", problems.empty() ? "ok" : "degraded"},
                         {"problems", problems},
                         {"warnings", array_in(peer.report, "warnings")},
                         {"checks", history.checks_by(id)}});
  }
  std::ranges::stable_sort(processes, {}, [](const boost::json::value& process) {
    return std::pair(text_in(process, "state") != "up", text_in(process, "name"));
  });
}

std::vector<const boost::json::object*> Peers::subject_lists() const {
  std::vector<const boost::json::object*> lists;
  lists.reserve(peers_.size());
  for (const auto& [id, peer] : peers_) lists.push_back(&object_in(peer.report, "subjects"));
  return lists;
}

}  // namespace ratewell
