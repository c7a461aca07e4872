#include "store/redis/messenger.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/text.hpp"
#include "store/redis/connection/handshake.hpp"
#include "store/redis/script/keys.hpp"

namespace ratewell::redis {
namespace {

constexpr std::chrono::milliseconds message_tick(25);
/// How long a message may wait for a connection, or for the nodes to agree on its slot.
constexpr int message_ticks = 80;

}  // namespace

std::string Messenger::key(std::string_view name, std::string_view tag) const {
  return fmt::format("{}{}:@{}:{{{}}}", context_.settings.prefix, format_version, name, tag);
}

void Messenger::run(std::string_view script, std::string_view tag,
                    std::span<const std::string_view> key_names, std::string_view verb,
                    std::span<const std::string> arguments, Handler done) {
  const auto& clock = context_.settings.clock;
  std::string text;
  append_array_header(text, 5 + key_names.size() + arguments.size());
  append_argument(text, "EVAL");
  append_argument(text, script);
  append_argument(text, std::to_string(key_names.size()));
  for (const std::string_view name : key_names) append_argument(text, key(name, tag));
  append_argument(text, verb);
  append_argument(text, clock ? std::to_string(clock->now().time_since_epoch().count()) : "");
  for (const std::string& argument : arguments) append_argument(text, argument);
  send(tag, std::move(text), std::move(done));
}

void Messenger::send(std::string_view tag, std::string command, Handler done) {
  if (messages_.empty()) ticker_->set(message_tick, [this] { tick(); });
  try_to_send(*messages_
                   .emplace(++last_number_, Message{slot_of(tag), std::move(command),
                                                    std::move(done), message_ticks})
                   .first);
}

Node* Messenger::node_for(const Message& message) const {
  return message.ask_at ? &topology_.node_at(*message.ask_at) : topology_.node_for(message.slot);
}

Session* Messenger::session_to(const Node* node) {
  if (node == nullptr) return nullptr;
  if (const auto spare = spares_.find(node->address()); spare != spares_.end()) {
    // While it has replies to come, the next must follow them.
    const auto is_on_it = [&](const auto& entry) {
      return entry.second.session == spare->second.get();
    };
    if (node->is_full() || std::ranges::any_of(messages_, is_on_it)) return spare->second.get();
    spares_.erase(spare);
  }
  return node->session() == nullptr && node->is_full() ? open_spare(node->address())
                                                       : node->session();
}

Session* Messenger::open_spare(const HostPort& address) {
  const auto credentials = current_credentials(context_.settings);
  if (!credentials) return nullptr;
  const auto close = [this, address](const Fault& /*fault*/) { spares_.erase(HostPort(address)); };
  auto& spare = spares_[address];
  spare = std::make_unique<Session>(context_.scheduler, context_.dialer, address,
                                    context_.probe_timeout(), close);
  log_in(*spare, *credentials, close);
  select_database(*spare, context_.settings, close);
  return spare.get();
}

void Messenger::try_to_send(Messages::value_type& entry) {
  Message& message = entry.second;
  const Node* node = node_for(message);
  Session* session = session_to(node);
  if (session == nullptr) return;
  const auto token = std::make_shared<int>();
  message.session = session;
  message.token = token;
  if (message.ask_at) session->send(command({"ASKING"}), [](const Reply& /*reply*/) {});
  session->send(message.command, [this, token, number = entry.first, sender = node->address()](
                                     const Reply& reply) { on_reply(number, sender, reply); });
}

void Messenger::on_reply(std::uint64_t number, const HostPort& sender, const Reply& reply) {
  const auto entry = messages_.find(number);
  if (entry == messages_.end()) return;
  if (!reply.is_error()) return finish(number, reply);
  const std::string_view code = reply.error_code();
  if (code != "MOVED" && code != "ASK" && code != "TRYAGAIN")
    return finish(number, Failed{Cause::store_unavailable, "Redis answered " + quote(reply.text)});

  Message& message = entry->second;
  if (--message.ticks_left <= 0)
    return finish(number,
                  Failed{Cause::overloaded, "the Redis Cluster is moving these keys; try again"});
  const auto target = code == "TRYAGAIN" ? std::nullopt : parse_redirect(reply, sender);
  message.session = nullptr;
  message.ask_at = code == "ASK" ? target : std::nullopt;
  if (target && code == "MOVED") topology_.on_moved(message.slot, *target);
}

void Messenger::finish(std::uint64_t number, const Result<Reply>& outcome) {
  messages_.extract(number).mapped().done(outcome);
}

void Messenger::tick() {
  std::vector<std::pair<std::uint64_t, Failed>> failed;
  for (auto& entry : messages_) {
    Message& message = entry.second;
    const Node* node = node_for(message);
    if (message.session != nullptr) {
      if (message.token.expired() || session_to(node) != message.session)
        failed.emplace_back(entry.first,
                            Failed{Cause::store_unavailable,
                                   "Redis did not answer, so it may or may not have the change"});
      continue;
    }
    try_to_send(entry);
    if (message.session != nullptr) continue;
    const MaybeFailed outage = node != nullptr ? node->outage() : topology_.why_unserved();
    if (outage || --message.ticks_left == 0)
      failed.emplace_back(entry.first, outage.value_or(Failed{Cause::store_unavailable,
                                                              "Redis cannot be reached"}));
  }
  for (const auto& [number, why] : failed) finish(number, why);
  if (!messages_.empty()) ticker_->set(message_tick, [this] { tick(); });
}

}  // namespace ratewell::redis
