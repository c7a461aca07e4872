#pragma once

#include <cstdint>
#include <functional>
#include <random>

#include "store/redis/connection/handshake.hpp"

namespace ratewell::redis {

/// Which keys may share a script call.
enum class Grouping : std::uint8_t {
  /// One keyspace.
  any,
  /// A Cluster, or an endpoint that checks slots as one does.
  by_slot,
  /// A proxy that sends a whole script to its first key's shard, and checks no other key.
  by_tag,
};

/// Finds out by writing one key, and looking for it through calls that start with many others.
void find_grouping(Session& session, std::string_view prefix, std::minstd_rand& random,
                   const FaultHandler& on_fault, std::function<void(Grouping)> done);

}  // namespace ratewell::redis
