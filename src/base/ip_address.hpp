#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ratewell {

class IpRange;

/// An IPv4 or IPv6 address. An IPv4-mapped or NAT64 address is IPv4.
class IpAddress {
 public:
  /// Drops brackets, a port and a zone, as in "[fe80::1%eth0]:443".
  static std::optional<IpAddress> parse(std::string_view text);

  [[nodiscard]] bool is_v4() const { return is_v4_; }
  [[nodiscard]] int bits() const { return is_v4_ ? 32 : 128; }
  [[nodiscard]] bool is_loopback() const;
  /// Not routed on the internet.
  [[nodiscard]] bool is_private() const;
  [[nodiscard]] bool is_in_any(std::span<const IpRange> ranges) const;
  /// With all but the first `prefix` bits cleared.
  [[nodiscard]] IpAddress masked(int prefix) const;
  [[nodiscard]] std::string text() const;

  /// An IPv4 address has the first four.
  [[nodiscard]] const std::array<std::uint8_t, 16>& bytes() const { return bytes_; }

  bool operator==(const IpAddress&) const = default;

 private:
  std::array<std::uint8_t, 16> bytes_{};
  bool is_v4_ = false;
};

/// A CIDR range, or a single address.
class IpRange {
 public:
  static Result<IpRange> parse(std::string_view text);
  IpRange(const IpAddress& base, int prefix) : base_(base.masked(prefix)), prefix_(prefix) {}

  [[nodiscard]] bool contains(const IpAddress& address) const;
  [[nodiscard]] const IpAddress& base() const { return base_; }
  [[nodiscard]] int prefix() const { return prefix_; }
  /// A single address has no "/32".
  [[nodiscard]] std::string text() const;

 private:
  IpAddress base_;
  int prefix_;
};

}  // namespace ratewell
