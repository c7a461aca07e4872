#pragma once

#include <algorithm>
#include <chrono>
#include <random>

#include "io/scheduler.hpp"
#include "store/outage/fallback.hpp"
#include "store/redis/connection/keyspace.hpp"
#include "store/redis/connection/link.hpp"
#include "store/redis/denial_cache.hpp"
#include "store/redis/health.hpp"
#include "store/redis/settings.hpp"

namespace ratewell::redis {

/// What the parts of one event loop's Redis store share.
struct Context {
  Scheduler& scheduler;
  Dialer& dialer;
  const Settings& settings;
  Health& health;
  /// Null if calls are to fail when Redis does.
  outage::Fallback* fallback;
  std::minstd_rand random;
  /// Each connection finds out before it sends a job.
  Grouping grouping = Grouping::any;
  DenialCache denials{settings.changes.get()};

  /// Fails the job if nobody waits for it any longer.
  bool drop_if_expired(Job& job) const {
    if (job.deadline == Instant::max() || scheduler.now() < job.deadline) return false;
    job.fail({Cause::deadline_exceeded, "the deadline passed before Redis answered"});
    return true;
  }

  /// The time to the next probe. Jittered, so that a fleet does not return all at once.
  Micros probe_interval() {
    return Micros(std::uniform_int_distribution<Micros::rep>(100'000, 300'000)(random));
  }

  /// No call waits for a probe, so it can allow for a slow name server or handshake.
  [[nodiscard]] std::chrono::milliseconds probe_timeout() const {
    return std::max(settings.timeout, std::chrono::milliseconds(1000));
  }
};

}  // namespace ratewell::redis
