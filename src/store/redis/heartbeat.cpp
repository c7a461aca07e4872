#include "store/redis/heartbeat.hpp"

#include <fmt/format.h>

#include "store/redis/script/keys.hpp"
#include "store/redis/script/scripts.hpp"

namespace ratewell::redis {
namespace {

constexpr std::string_view fleet_tag = "fleet";

}  // namespace

void Heartbeat::beat_if_due() {
  Node* node = ready_node();
  const Instant sent_at = context_.scheduler.now();
  const auto beat =
      node != nullptr ? context_.fallback->fleet.take_beat_if_due(sent_at) : std::nullopt;
  if (!beat) return;
  node->session()->send(
      command_for(beat->is_settled ? "prune" : "join"), [this, node, sent_at](const Reply& reply) {
        const Instant now = context_.scheduler.now();
        const auto number_at = [&](std::size_t i) {
          return reply.items.size() == 2 ? reply.items[i].whole_number().value_or(0) : 0;
        };
        if (number_at(0) > 0 && reply.items[1].whole_number()) {
          context_.fallback->fleet.on_counted(number_at(0), now);
          context_.fallback->replicas.clock.on_reply(Time(Micros(number_at(1))),
                                                     std::chrono::ceil<Micros>(now - sent_at));
        }
        const auto target =
            reply.error_code() == "MOVED" ? parse_redirect(reply, node->address()) : std::nullopt;
        if (target) topology_.on_moved(slot_of(fleet_tag), *target);
      });
}

void Heartbeat::leave(const Task& done) {
  context_.fallback->fleet.leave();
  Node* node = ready_node();
  if (node == nullptr) return done();
  node->session()->send(command_for("leave"), [done](const Reply& /*reply*/) { done(); });
}

Node* Heartbeat::ready_node() const {
  Node* node = topology_.node_for(slot_of(fleet_tag));
  return node != nullptr && node->session() != nullptr ? node : nullptr;
}

std::string Heartbeat::command_for(std::string_view verb) const {
  const Settings& settings = context_.settings;
  const std::string key =
      fmt::format("{}{}:@fleet:{{{}}}", settings.prefix, format_version, fleet_tag);
  const std::string now =
      settings.clock ? std::to_string(settings.clock->now().time_since_epoch().count()) : "";
  return command(
      {"EVAL", heartbeat_script, "1", key, context_.fallback->fleet.own_id(), verb, now});
}

}  // namespace ratewell::redis
