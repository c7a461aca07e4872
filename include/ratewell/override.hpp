#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ratewell/clock.hpp"
#include "ratewell/error.hpp"
#include "ratewell/request.hpp"

namespace ratewell {

enum class OverrideAction : std::uint8_t {
  block,   ///< Deny. It outranks the others.
  exempt,  ///< Allow, and charge nothing. It outranks a rate.
  rate,    ///< Give a limit another count.
};

/// An exception to the rules, made at run time. It needs `attributes`, a `limit`, or both.
///
///     {.action = OverrideAction::block, .attributes = {{"ip", "203.0.113.0/24"}}, .duration = 1h}
struct OverrideRequest {
  OverrideAction action = OverrideAction::block;
  /// A request must have all of these. `ip` may be a range.
  std::vector<Attribute> attributes{};
  /// Keeps it to the limit with this name.
  std::string limit{};
  /// For a rate: "5000/month" in the limit's own period, or the count alone.
  std::string rate{};
  std::optional<std::int64_t> burst{};
  /// Unset, it holds until it is lifted.
  std::optional<std::chrono::milliseconds> duration{};
  /// Up to 200 bytes, which are stored as they are.
  std::string note{};
};

/// An override as it is stored.
struct Override {
  /// The same for the same action, attributes and limit.
  std::string id;
  OverrideAction action = OverrideAction::block;
  /// Its attributes, with the values masked as on the dashboard.
  std::string subject{};
  std::string limit{};
  std::string rate{};
  std::optional<std::int64_t> burst{};
  std::string note{};
  Time created{};
  /// Nothing if it holds until it is lifted.
  std::optional<Time> ends{};

  bool operator==(const Override&) const = default;
};

using OverrideResult = std::variant<Override, Failed>;

}  // namespace ratewell
