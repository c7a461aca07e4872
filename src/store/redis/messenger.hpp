#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/redis/context.hpp"
#include "store/redis/routing/topology.hpp"

namespace ratewell::redis {

/// Carries the commands that are no job, such as those for overrides, to the server with their
/// keys. Use it only on its store's thread.
class Messenger {
 public:
  /// Gets Redis's reply, or a failure for an error or for none.
  using Handler = std::function<void(const Result<Reply>&)>;

  Messenger(Context& context, Topology& topology)
      : context_(context), topology_(topology), ticker_(context.scheduler.make_timer()) {}

  [[nodiscard]] Context& context() const { return context_; }

  /// Such as "ratewell:1:@fleet:history:{fleet}". Keys with one tag may share a command.
  [[nodiscard]] std::string key(std::string_view name, std::string_view tag) const;

  /// A command that may have run is not sent again. `done` is called once, and not before this
  /// returns.
  void send(std::string_view tag, std::string command, Handler done);

  /// Sends a script whose arguments start with a verb and the time. That is empty, unless a clock
  /// stands in for Redis's.
  void run(std::string_view script, std::string_view tag,
           std::span<const std::string_view> key_names, std::string_view verb,
           std::span<const std::string> arguments, Handler done);

 private:
  struct Message {
    Slot slot;
    std::string command;
    Handler done;
    int ticks_left;
    /// Where an ASK has sent it.
    std::optional<HostPort> ask_at{};
    /// Set while a reply is awaited. The session holds the token for as long as it may reply.
    const Session* session = nullptr;
    std::weak_ptr<void> token{};
  };
  using Messages = std::map<std::uint64_t, Message>;

  [[nodiscard]] Node* node_for(const Message& message) const;
  /// Null if there is none for now.
  Session* session_to(const Node* node);
  Session* open_spare(const HostPort& address);
  void try_to_send(Messages::value_type& entry);
  void on_reply(std::uint64_t number, const HostPort& sender, const Reply& reply);
  void finish(std::uint64_t number, const Result<Reply>& outcome);
  void tick();

  Context& context_;
  Topology& topology_;
  Messages messages_;
  /// A full server takes no jobs and so has no session, but overrides must still be read.
  std::map<HostPort, std::unique_ptr<Session>> spares_;
  std::uint64_t last_number_ = 0;
  std::unique_ptr<Timer> ticker_;
};

}  // namespace ratewell::redis
