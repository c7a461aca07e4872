#include "store/redis/routing/topology.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "store/redis/connection/handshake.hpp"

namespace ratewell::redis {
namespace {

// A primary that Sentinel has replaced may take writes for seconds more, and says nothing of it.
constexpr std::chrono::milliseconds sentinel_poll_interval(250);
constexpr std::chrono::milliseconds refresh_delay(50);

constexpr const char* store_as_a_whole = "Redis";

}  // namespace

Topology::Topology(Context& context, Node::Owner& node_owner)
    : context_(context), node_owner_(node_owner), discovery_(context, query()) {}

Discovery::Query Topology::query() {
  const Settings& settings = context_.settings;
  const auto end_round = [this](const Fault* fault) { on_round_end(fault); };
  if (settings.location.uses_sentinel()) {
    return {"Sentinel at",
            command({"SENTINEL", "get-master-addr-by-name", settings.location.primary_name}),
            [&settings] { return Result(settings.sentinel_credentials); },
            [this](const Reply& reply, const HostPort&) { return read_sentinel_answer(reply); },
            end_round};
  }
  return {
      "Redis at",
      command({"CLUSTER", "SLOTS"}),
      [&settings] { return current_credentials(settings); },
      [this](const Reply& reply, const HostPort& from) { return read_slots_answer(reply, from); },
      end_round,
      /*may_hang_up=*/settings.location.addresses.size() == 1};
}

void Topology::open(std::function<void(MaybeFailed)> done) {
  on_opened_ = std::move(done);
  discovery_.ask_within({});
}

Node* Topology::node_for(Slot slot) const {
  Node* owner = slot_owners_.empty() ? nullptr : slot_owners_[slot];
  return owner != nullptr ? owner : primary_;
}

bool Topology::has_slots(const Node& node) const {
  return std::ranges::find(slot_owners_, &node) != slot_owners_.end();
}

std::size_t Topology::least_batch_limit() const {
  std::size_t least = 0;
  for (const auto& [address, node] : nodes_) {
    if (node->session() != nullptr && (least == 0 || node->batch_limit() < least))
      least = node->batch_limit();
  }
  return least;
}

Node& Topology::node_at(const HostPort& address) {
  std::shared_ptr<Node>& node = nodes_[address];
  if (!node) {
    node = std::make_shared<Node>(context_, node_owner_, address);
    // Posted, so that the slots that it is about to be given are there for its probe.
    context_.scheduler.post([created = std::weak_ptr(node)] {
      if (const auto wanted = created.lock()) wanted->connect();
    });
  }
  return *node;
}

void Topology::on_moved(Slot slot, const HostPort& address) {
  slot_owners_.resize(slot_count);
  slot_owners_[slot] = &node_at(address);
  if (primary_ != nullptr) {
    context_.health.set_warning("slots",
                                "Redis is a Cluster and gave no slot map; allow +cluster|slots");
    discovery_.also_try(address);
  }
  refresh_soon();
}

void Topology::refresh_soon() { discovery_.ask_within(refresh_delay); }

void Topology::on_node_changed(const Fault* fault) {
  note_opening(fault);
  if (fault != nullptr && needs_watching()) discovery_.ask_within({});
}

bool Topology::needs_watching() const {
  if (nodes_.empty() || context_.settings.location.uses_sentinel()) return true;
  return !slot_owners_.empty() &&
         (std::ranges::any_of(nodes_, [](const auto& entry) { return entry.second->is_down(); }) ||
          (primary_ == nullptr && std::ranges::count(slot_owners_, nullptr) > 0));
}

std::optional<Fault> Topology::read_sentinel_answer(const Reply& reply) {
  if (wants_login(reply)) return Fault{"it needs a password; give --sentinel-password", true};
  if (reply.is_error()) return fault_from(reply);
  const auto address =
      reply.items.size() != 2
          ? std::nullopt
          : announced_address(reply.items[0].text, parse_digits(reply.items[1].text).value_or(0));
  if (!address) return Fault{"it knows no primary by the name in the store URL", true};
  context_.health.report_layout("Sentinel says that the primary is " + address->text());
  use_single(*address);
  return std::nullopt;
}

std::optional<Fault> Topology::read_slots_answer(const Reply& reply, const HostPort& sender) {
  if (!reply.is_error()) {
    const auto ranges = parse_slot_ranges(reply, sender);
    if (!ranges) return Fault{"it is a Cluster node that knows of no slots"};
    use_slot_map(*ranges);
    return std::nullopt;
  }
  if (wants_login(reply) || is_passing(reply)) return fault_from(reply);
  if (context_.settings.location.addresses.size() > 1) {
    // If they are separate servers, processes could settle on different ones and each count alone.
    return Fault{
        "several addresses are for a Cluster, and this server is no node of one or does not "
        "allow +cluster|slots",
        true};
  }
  // Any other refusal leaves it open. If it is a Cluster after all, its redirects will teach us.
  use_single(sender);
  return std::nullopt;
}

void Topology::use_slot_map(const std::vector<SlotRange>& ranges) {
  context_.grouping = Grouping::by_slot;
  primary_ = nullptr;
  unserved_ = {Cause::store_unavailable, "no node of the Redis Cluster serves this subject's slot"};
  slot_owners_.assign(slot_count, nullptr);
  std::set<std::string> primaries;
  std::set<HostPort> everyone;
  for (const SlotRange& range : ranges) {
    std::fill(&slot_owners_[range.first], &slot_owners_[range.last] + 1, &node_at(range.primary));
    primaries.insert(range.primary.text());
    everyone.insert(range.primary);
    everyone.insert(range.replicas.begin(), range.replicas.end());
  }
  discovery_.forget_discovered();
  for (const HostPort& node : everyone) discovery_.also_try(node);
  context_.health.report_layout(
      fmt::format("Redis is a Cluster with the primaries {}", fmt::join(primaries, ", ")));
  const bool has_gaps = std::ranges::count(slot_owners_, nullptr) > 0;
  context_.health.set_warning(
      "slots", has_gaps ? std::optional<std::string>("some slots of the Cluster have no node")
                        : std::nullopt);
  drop_unused_nodes();
}

void Topology::use_single(const HostPort& address) {
  primary_ = &node_at(address);
  std::ranges::replace_if(
      slot_owners_, [](const Node* owner) { return owner != nullptr && owner->is_down(); },
      nullptr);
  drop_unused_nodes();
}

void Topology::drop_unused_nodes() {
  std::erase_if(nodes_, [this](const auto& entry) {
    Node& node = *entry.second;
    const bool unused = &node != primary_ && node.is_idle() && !has_slots(node);
    if (unused) node.retire();
    return unused;
  });
}

void Topology::on_round_end(const Fault* fault) {
  const bool lost = nodes_.empty() && fault != nullptr;
  if (lost) {
    unserved_ = {Cause::store_unavailable, fault->message};
    context_.health.report_down(this, store_as_a_whole, *fault);
  } else {
    context_.health.report_up(this, store_as_a_whole, "is found");
  }
  note_opening(fault);

  const bool sentinel = context_.settings.location.uses_sentinel();
  if (sentinel && !lost) {
    context_.health.set_warning(
        "sentinel", fault != nullptr ? std::optional<std::string>("no Sentinel answers, so a "
                                                                  "failover would go unnoticed")
                                     : std::nullopt);
  }
  // One Sentinel is kept to while all is well, since they learn of a failover at different times.
  if (fault == nullptr && (!sentinel || primary_->is_down())) discovery_.move_on();
  if (!needs_watching()) return;
  discovery_.ask_within(sentinel && !lost ? sentinel_poll_interval : context_.probe_interval());
}

void Topology::note_opening(const Fault* fault) {
  if (!on_opened_) return;
  if (fault != nullptr && fault->is_misconfiguration) {
    std::exchange(on_opened_, nullptr)(Failed{Cause::store_unavailable, fault->message});
  } else if (std::ranges::none_of(nodes_,
                                  [](auto& entry) { return entry.second->is_connecting(); })) {
    std::exchange(on_opened_, nullptr)(std::nullopt);
  }
}

}  // namespace ratewell::redis
