#include "base/ip_address.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "base/host_port.hpp"
#include "base/text.hpp"

namespace ratewell {
namespace {

constexpr std::array<std::uint8_t, 12> v4_mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::array<std::uint8_t, 12> nat64_prefix{0, 0x64, 0xff, 0x9b};

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  text = trim(text);
  std::string host(text);
  const bool is_bare_v6 = !text.starts_with('[') && text.find(':') != text.rfind(':');
  if (!is_bare_v6) {
    auto split = HostPort::parse(text, 0);
    if (!split) return std::nullopt;
    host = std::move(split->host);
  }
  if (host.find('\0') != std::string::npos) return std::nullopt;

  IpAddress address;
  address.is_v4_ = host.find(':') == std::string::npos;
  if (!address.is_v4_) host.resize(std::min(host.find('%'), host.size()));
  if (inet_pton(address.is_v4_ ? AF_INET : AF_INET6, host.c_str(), address.bytes_.data()) != 1) {
    return std::nullopt;
  }
  if (address.is_v4_) return address;

  IpAddress inner;
  inner.bytes_ = {address.bytes_[12], address.bytes_[13], address.bytes_[14], address.bytes_[15]};
  inner.is_v4_ = true;
  const auto starts_with = [&](const auto& prefix) {
    return std::equal(prefix.begin(), prefix.end(), address.bytes_.begin());
  };
  // NAT64's prefix is for public addresses alone, and must not make a stranger a trusted proxy.
  const bool is_translated =
      starts_with(nat64_prefix) && inner.bytes_[0] != 0 && !inner.is_private();
  return starts_with(v4_mapped_prefix) || is_translated ? inner : address;
}

bool IpAddress::is_loopback() const {
  constexpr std::array<std::uint8_t, 16> v6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return is_v4_ ? bytes_[0] == 127 : bytes_ == v6;
}

bool IpAddress::is_private() const {
  static const auto ranges = [] {
    std::vector<IpRange> all;
    for (const char* range : {"10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16",
                              "172.16.0.0/12", "192.168.0.0/16", "::1", "fc00::/7", "fe80::/10"}) {
      all.push_back(*IpRange::parse(range));
    }
    return all;
  }();
  return is_in_any(ranges);
}

bool IpAddress::is_in_any(std::span<const IpRange> ranges) const {
  return std::ranges::any_of(ranges,
                             [this](const IpRange& range) { return range.contains(*this); });
}

IpAddress IpAddress::masked(int prefix) const {
  IpAddress network = *this;
  for (std::uint8_t& byte : std::span(network.bytes_).first(bits() / 8)) {
    byte &= static_cast<std::uint8_t>(0xff00U >> static_cast<unsigned>(std::clamp(prefix, 0, 8)));
    prefix -= 8;
  }
  return network;
}

std::string IpAddress::text() const {
  // inet_ntop goes through sprintf, which is slow for something done on most requests.
  if (is_v4_) return fmt::format("{}.{}.{}.{}", bytes_[0], bytes_[1], bytes_[2], bytes_[3]);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
}

Result<IpRange> IpRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view written = text.substr(0, slash);
  if (const auto base = IpAddress::parse(written)) {
    if (slash == std::string_view::npos) return IpRange(*base, base->bits());
    const bool was_mapped = base->is_v4() && written.find(':') != written.rfind(':');
    const std::int64_t prefix =
        parse_digits(trim(text.substr(slash + 1))).value_or(-1) - (was_mapped ? 96 : 0);
    if (prefix >= 0 && prefix <= base->bits()) return IpRange(*base, static_cast<int>(prefix));
  }
  return bad_request(
      fmt::format("{} is not an IP address or a range such as 10.0.0.0/8", quote(text)));
}

std::string IpRange::text() const {
  return prefix_ == base_.bits() ? base_.text() : fmt::format("{}/{}", base_.text(), prefix_);
}

bool IpRange::contains(const IpAddress& address) const { return address.masked(prefix_) == base_; }

}  // namespace ratewell
