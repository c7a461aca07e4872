#include "server/metrics/cdn_detector.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace ratewell {
namespace {

/// Over 200 requests that all look like a CDN's, from `pattern` filled with 0 to 7.
CdnDetector::Finding strongest_cdn_finding(std::string_view pattern) {
  CdnDetector detector;
  auto strongest = CdnDetector::Finding::none;
  for (int i = 0; i < 200; ++i) {
    const IpRange sender = IpRange::parse(fmt::format(fmt::runtime(pattern), i % 8)).or_throw();
    strongest = std::max(strongest, detector.note(sender.base(), true));
  }
  return strongest;
}

TEST(CdnDetector, OneStrangerIsNeverManySendersEvenWithAnIpv6Range) {
  EXPECT_EQ(strongest_cdn_finding("192.0.2.66"), CdnDetector::Finding::few_senders);
  EXPECT_EQ(strongest_cdn_finding("2001:db8:0:{}::1"), CdnDetector::Finding::few_senders);
}

TEST(CdnDetector, ACdnsEdgesAreManySenders) {
  EXPECT_EQ(strongest_cdn_finding("198.51.100.{}"), CdnDetector::Finding::many_senders);
  EXPECT_EQ(strongest_cdn_finding("2001:db8:{}::1"), CdnDetector::Finding::many_senders);
}

}  // namespace
}  // namespace ratewell
