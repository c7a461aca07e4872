#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ip_address.hpp"
#include "model/charge.hpp"
#include "ratewell/override.hpp"

namespace ratewell {

/// In the order of `OverrideAction`.
inline constexpr std::array<std::string_view, 3> override_actions{"block", "exempt", "rate"};

inline std::string_view name_of(OverrideAction action) {
  return override_actions.at(static_cast<std::size_t>(action));
}

/// The end of an override that has none. Lua's doubles hold it exactly.
inline constexpr Time never_ends{Micros(9'000'000'000'000'000)};

/// Stands for some attributes' values, and does not show them.
struct ValueDigests {
  /// Of the folded values. It is quick to make, and finds the overrides that are worth comparing.
  std::uint64_t hint = 0;
  Digest exact{};
  Digest folded{};

  bool operator==(const ValueDigests&) const = default;
};

/// Whom an override is for: those with these values, and an address in the range.
struct Selector {
  /// Sorted.
  std::vector<std::string> names{};
  ValueDigests values{};
  std::optional<IpRange> range{};
  std::string label{};

  [[nodiscard]] std::size_t attribute_count() const { return names.size() + (range ? 1 : 0); }
};

using OverrideId = std::uint64_t;

std::string text_of(OverrideId id);
std::optional<OverrideId> parse_override_id(std::string_view text);

struct OverrideRecord {
  OverrideId id = 0;
  OverrideAction action = OverrideAction::block;
  Selector whom{};
  std::string limit{};
  std::string rate{};
  std::optional<Amount> burst{};
  std::string note{};
  /// By the store's clock. No two are created at the same time.
  Time created{};
  Time ends{};

  [[nodiscard]] Override summary() const;
};

using SharedOverride = std::shared_ptr<const OverrideRecord>;

/// All but the id and the times, which a store keeps in a form of its own.
std::string pack_terms(const OverrideRecord& record);
/// False if the bytes are not what `pack_terms` writes.
[[nodiscard]] bool unpack_terms(std::string_view bytes, OverrideRecord& record);

}  // namespace ratewell
