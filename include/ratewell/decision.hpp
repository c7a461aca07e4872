#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ratewell/error.hpp"

namespace ratewell {

using Millis = std::chrono::milliseconds;

/// Go ahead, after `delay`. Only a leaky bucket sets a delay.
struct Allowed {
  Millis delay{};
  bool operator==(const Allowed&) const = default;
};

/// Denied. With no other traffic, the same request passes after `retry_after` and no sooner.
struct Later {
  Millis retry_after{};
  bool operator==(const Later&) const = default;
};

/// Denied, and waiting will not help.
struct Never {
  bool operator==(const Never&) const = default;
};

/// Why a limit denies, where that is not its quota alone.
enum class Reason : std::uint8_t { none, lockout, too_many_reservations, blocked };

/// One limit's own view of a request.
struct LimitDecision {
  std::string name;
  std::variant<Never, Later, Allowed> verdict;
  /// The burst of a bucket, else the rate's count.
  std::int64_t limit = 0;
  std::int64_t remaining = 0;
  /// The time until all of `limit` is available.
  Millis reset_after{};
  /// The time that `limit` is spread over: the period, or how long an empty bucket takes to fill.
  Millis window{};
  /// The attribute whose absence denied the request, under `on_missing: deny`.
  std::string missing{};
  /// The limit only reports: its verdict has no bearing on the request's.
  bool shadow = false;
  /// Rounded up. A debt, or a limit that was lowered, leaves it above `limit`.
  std::int64_t used = 0;
  Reason reason = Reason::none;
  /// It limits what is held at once, and has no `window`.
  bool concurrent = false;

  [[nodiscard]] bool allowed() const { return std::holds_alternative<Allowed>(verdict); }
  /// Zero if the cost fits, and nothing if it never can.
  [[nodiscard]] std::optional<Millis> retry_after() const {
    if (const auto* later = std::get_if<Later>(&verdict)) return later->retry_after;
    return allowed() ? std::optional(Millis::zero()) : std::nullopt;
  }

  bool operator==(const LimitDecision&) const = default;
};

/// A limit that matched but did not judge the request.
struct SkippedLimit {
  std::string name;
  /// The attribute that the request lacks. Empty if there is an `error`, or it `is_exempt`.
  std::string missing;
  /// Why the store could not judge a shadow limit.
  std::string error{};
  /// An override exempts the request.
  bool is_exempt = false;
  bool operator==(const SkippedLimit&) const = default;
};

/// The answer to any call. For a charge, refund or reset, `Allowed` means that it was done.
struct [[nodiscard]] Decision {
  std::variant<Never, Later, Allowed, Failed> verdict;
  /// Redis should have given this answer and did not, or full memory has made a limit forget.
  bool degraded = false;
  /// The limits that applied, in the order of the rules.
  std::vector<LimitDecision> limits{};
  std::vector<SkippedLimit> skipped{};
  /// The id of the reservation that the call has made, and its time to live.
  std::string reservation{};
  Millis ttl{};
  /// For a renewal or a settlement: whether it changed anything.
  std::optional<bool> applied{};
  /// An override denies the request, perhaps with no limit applying.
  bool is_blocked = false;

  /// False for a failure too, so that an error is never taken for permission.
  [[nodiscard]] bool allowed() const { return std::holds_alternative<Allowed>(verdict); }
  /// Null unless the call failed.
  [[nodiscard]] const Failed* failure() const { return std::get_if<Failed>(&verdict); }
  /// Zero if allowed, and nothing if the request can never pass or the call failed.
  [[nodiscard]] std::optional<Millis> retry_after() const {
    if (const auto* later = std::get_if<Later>(&verdict)) return later->retry_after;
    return allowed() ? std::optional(Millis::zero()) : std::nullopt;
  }
  [[nodiscard]] Millis delay() const {
    return allowed() ? std::get<Allowed>(verdict).delay : Millis::zero();
  }

  bool operator==(const Decision&) const = default;
};

}  // namespace ratewell
