#pragma once

#include <string_view>

#include "store/redis/context.hpp"
#include "store/redis/routing/topology.hpp"

namespace ratewell::redis {

/// Keeps this process in the fleet's count. Of its event loops, whichever is first sends each beat.
/// The context must have a fallback.
class Heartbeat {
 public:
  Heartbeat(Context& context, Topology& topology) : context_(context), topology_(topology) {}

  void beat_if_due();
  /// Calls `done` once Redis has answered, or at once if it is down. It may never answer.
  void leave(const Task& done);

 private:
  [[nodiscard]] Node* ready_node() const;
  [[nodiscard]] std::string command_for(std::string_view verb) const;

  Context& context_;
  Topology& topology_;
};

}  // namespace ratewell::redis
