#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/host_port.hpp"
#include "model/charge.hpp"
#include "store/redis/connection/resp.hpp"

// What Redis Cluster says about where keys live.

namespace ratewell::redis {

using Slot = std::uint16_t;
inline constexpr Slot slot_count = 16384;

/// The slot of keys with this hash tag.
Slot slot_of(std::string_view hash_tag);
Slot slot_of(const Charge& charge);

struct SlotRange {
  Slot first;
  Slot last;
  HostPort primary;
  std::vector<HostPort> replicas;
};

// In these, `sender` stands in for a host that is left out. They give nothing for a malformed
// reply.

/// Reads the reply to CLUSTER SLOTS.
std::optional<std::vector<SlotRange>> parse_slot_ranges(const Reply& reply, const HostPort& sender);
/// Reads the address in a MOVED or ASK error.
std::optional<HostPort> parse_redirect(const Reply& error, const HostPort& sender);

/// Nothing if either part is out of range.
std::optional<HostPort> announced_address(std::string_view host, std::int64_t port);

}  // namespace ratewell::redis
