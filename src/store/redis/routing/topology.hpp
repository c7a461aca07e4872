#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/redis/connection/node.hpp"
#include "store/redis/context.hpp"
#include "store/redis/routing/discovery.hpp"
#include "store/redis/routing/slots.hpp"

namespace ratewell::redis {

/// Knows which server has which keys, and keeps that up to date: one server, the primary that
/// Sentinels name, or a Cluster's slot map.
class Topology {
 public:
  Topology(Context& context, Node::Owner& node_owner);

  /// Finds the servers and connects. Reports a misconfiguration, or nothing once each has been
  /// tried.
  void open(std::function<void(MaybeFailed)> done);

  /// Null if no server is known to have the slot, and then `why_unserved` says why.
  [[nodiscard]] Node* node_for(Slot slot) const;
  [[nodiscard]] const Failed& why_unserved() const { return unserved_; }
  [[nodiscard]] bool has_slots(const Node& node) const;
  /// The smallest among the nodes that take commands, or 0 if none does.
  [[nodiscard]] std::size_t least_batch_limit() const;
  Node& node_at(const HostPort& address);

  void on_moved(Slot slot, const HostPort& address);
  void on_node_changed(const Fault* fault);
  /// Asks again where the keys are.
  void refresh_soon();

 private:
  Discovery::Query query();
  std::optional<Fault> read_sentinel_answer(const Reply& reply);
  std::optional<Fault> read_slots_answer(const Reply& reply, const HostPort& sender);
  void use_slot_map(const std::vector<SlotRange>& ranges);
  void use_single(const HostPort& address);
  void drop_unused_nodes();
  void on_round_end(const Fault* fault);
  void note_opening(const Fault* fault);
  [[nodiscard]] bool needs_watching() const;

  Context& context_;
  Node::Owner& node_owner_;
  std::function<void(MaybeFailed)> on_opened_;

  std::map<HostPort, std::shared_ptr<Node>> nodes_;
  /// Empty unless this is a Cluster.
  std::vector<Node*> slot_owners_;
  /// Has the slots that have no owner. Null with a slot map.
  Node* primary_ = nullptr;
  Failed unserved_;
  Discovery discovery_;
};

}  // namespace ratewell::redis
