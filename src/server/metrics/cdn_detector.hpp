#pragma once

#include <cstdint>
#include <vector>

#include "base/ip_address.hpp"

namespace ratewell {

/// Finds that nearly everyone arrives through a CDN that is being taken for the client. Anyone can
/// make a request look so, which is why this counts senders. For one thread.
class CdnDetector {
 public:
  enum class Finding : std::uint8_t {
    none,
    /// A small CDN, or one stranger on a quiet site.
    few_senders,
    many_senders,
  };

  Finding note(const IpAddress& client, bool looks_like_a_cdn) {
    return looks_like_a_cdn || !sample_.empty() ? add(client, looks_like_a_cdn) : Finding::none;
  }

 private:
  struct Arrival {
    IpAddress sender;
    bool looks_like_a_cdn;
  };

  Finding add(const IpAddress& client, bool looks_like_a_cdn);
  [[nodiscard]] Finding judge_sample() const;

  /// Consecutive requests, from one that looked so.
  std::vector<Arrival> sample_;
};

}  // namespace ratewell
