#include "server/metrics/cdn_detector.hpp"

#include <algorithm>
#include <cstddef>

namespace ratewell {

CdnDetector::Finding CdnDetector::add(const IpAddress& client, bool looks_like_a_cdn) {
  constexpr std::size_t sample_size = 20;
  // One subscriber may have a whole /48.
  sample_.push_back({client.is_v4() ? client : client.masked(48), looks_like_a_cdn});
  if (sample_.size() < sample_size) return Finding::none;
  const Finding finding = judge_sample();
  sample_.clear();
  return finding;
}

CdnDetector::Finding CdnDetector::judge_sample() const {
  constexpr std::size_t most_direct = 2;
  constexpr std::size_t many = 4;
  std::size_t direct = 0;
  std::vector<IpAddress> senders;
  for (const Arrival& arrival : sample_) {
    if (!arrival.looks_like_a_cdn) {
      ++direct;
    } else if (std::ranges::count(senders, arrival.sender) == 0) {
      senders.push_back(arrival.sender);
    }
  }
  if (direct > most_direct) return Finding::none;
  return senders.size() < many ? Finding::few_senders : Finding::many_senders;
}

}  // namespace ratewell
