#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "algorithms/quota.hpp"
#include "base/boxed.hpp"

namespace ratewell {

/// What a subject's open reservations hold under one limit. Each expires by itself.
class Slots {
 public:
  static constexpr Amount most_open = 10'000;
  /// Nobody knows when a slot will come free.
  static constexpr Micros retry_hint = std::chrono::milliseconds(250);

  struct Holder {
    Time expiry;
    std::uint64_t id;
    /// Its cost under a concurrency limit, and 1 under a rate.
    Amount weight;

    auto operator<=>(const Holder&) const = default;
  };

  struct Totals {
    Amount used = 0;
    Amount open = 0;
    /// No holder expires later.
    Time ends_at{};
  };

  static Quota quota_of(Amount concurrent) {
    return {.algorithm = concurrent_kind,
            .count = concurrent,
            .period = std::chrono::seconds(1),
            .capacity = concurrent};
  }

  [[nodiscard]] Totals totals(Time now) const;
  [[nodiscard]] Amount used(const Quota& /*quota*/, Time now) const { return totals(now).used; }
  [[nodiscard]] Time falls_to(Amount level, const Quota& quota, Time now) const {
    return used(quota, now) > level ? now + retry_hint : now;
  }
  [[nodiscard]] Time expires_at() const;
  [[nodiscard]] bool is_crowded(Amount weight, Time now) const {
    return weight > 0 && totals(now).open >= most_open;
  }

  /// One that weighs nothing, or has expired, is not listed.
  void hold(const Holder& holder, Time now);
  /// Returns whether it was still held.
  bool release(const Holder& holder, Time now);

  // For a copy of Redis's, which knows the totals and not who holds them.
  void add_unnamed(const Totals& more, Time now);
  void release_unnamed(Amount weight);

  /// Soonest to expire first. Some may have.
  [[nodiscard]] std::span<const Holder> holders() const;
  [[nodiscard]] std::size_t heap_bytes() const;

 private:
  struct Content {
    std::vector<Holder> holders;
    Amount weight = 0;
    Totals unnamed;
  };

  Boxed<Content> content_;
};

}  // namespace ratewell
