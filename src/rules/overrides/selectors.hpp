#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "base/result.hpp"
#include "model/overrides/override_table.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

enum class Folding : std::uint8_t { none, folded };

/// Attributes' values as overrides compare them. `value_of` gives an empty one for a missing
/// attribute, and there is then no subject.
std::optional<Subject> subject_to_compare(
    std::span<const std::string> names,
    absl::FunctionRef<std::string_view(std::string_view)> value_of, Folding folding,
    int ipv6_prefix);

std::uint64_t hint_of(const Subject& folded, const OverrideTable& table);

/// How a selector holds `ip`.
enum class Addresses : std::uint8_t {
  /// As it was typed, which may be a range.
  plain,
  /// As any other value, for an address that no operator has named.
  digested,
};

Result<Selector> make_selector(std::span<const Attribute> attributes, const RuleSet& rules,
                               const OverrideTable& table, Addresses addresses = Addresses::plain);

OverrideId id_of(OverrideAction action, const Selector& whom, std::string_view limit,
                 const OverrideTable& table);

}  // namespace ratewell
