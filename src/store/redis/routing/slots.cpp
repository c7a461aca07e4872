#include "store/redis/routing/slots.hpp"

#include <limits>
#include <string>

#include <boost/crc.hpp>

#include "base/text.hpp"
#include "store/redis/script/keys.hpp"

namespace ratewell::redis {
namespace {

std::optional<HostPort> node_address(std::string_view host, std::int64_t port,
                                     const HostPort& sender) {
  // Redis writes this for a node whose name it does not know, which need not be the sender's.
  if (host == "?") return std::nullopt;
  return announced_address(host.empty() ? sender.host : host, port);
}

}  // namespace

Slot slot_of(std::string_view hash_tag) {
  boost::crc_optimal<16, 0x1021, 0, 0, false, false> xmodem;
  xmodem.process_bytes(hash_tag.data(), hash_tag.size());
  return xmodem.checksum() % slot_count;
}

Slot slot_of(const Charge& charge) { return slot_of(hash_tag_of(charge.subject)); }

std::optional<HostPort> announced_address(std::string_view host, std::int64_t port) {
  if (port < 1 || port > std::numeric_limits<std::uint16_t>::max()) return std::nullopt;
  // Redis writes IPv6 without brackets, and with them any host parses.
  return HostPort::parse("[" + std::string(host) + "]", static_cast<std::uint16_t>(port));
}

std::optional<std::vector<SlotRange>> parse_slot_ranges(const Reply& reply,
                                                        const HostPort& sender) {
  std::vector<SlotRange> ranges;
  for (const Reply& range : reply.items) {
    std::vector<HostPort> nodes;
    for (std::size_t i = 2; i < range.items.size(); ++i) {
      const std::vector<Reply>& node = range.items[i].items;
      const auto address =
          node.size() < 2 ? std::nullopt : node_address(node[0].text, node[1].integer, sender);
      if (address) nodes.push_back(*address);
      if (nodes.empty()) break;
    }
    // A primary whose address the Cluster has lost leaves its slots without an owner.
    if (nodes.empty()) continue;
    const std::int64_t first = range.items[0].integer;
    const std::int64_t last = range.items[1].integer;
    if (first < 0 || last < first || last >= slot_count) return std::nullopt;
    ranges.push_back({static_cast<Slot>(first),
                      static_cast<Slot>(last),
                      nodes.front(),
                      {nodes.begin() + 1, nodes.end()}});
  }
  if (ranges.empty()) return std::nullopt;
  return ranges;
}

std::optional<HostPort> parse_redirect(const Reply& error, const HostPort& sender) {
  const std::string_view target = std::string_view(error.text).substr(error.text.rfind(' ') + 1);
  const std::size_t colon = target.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  return node_address(target.substr(0, colon), parse_digits(target.substr(colon + 1)).value_or(0),
                      sender);
}

}  // namespace ratewell::redis
