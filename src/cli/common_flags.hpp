#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "base/ip_address.hpp"
#include "cli/command.hpp"
#include "ratewell/options.hpp"
#include "ratewell/rules.hpp"

// The flags that choose rules and a store, which most commands share.

namespace ratewell::cli {

/// The shared flags, then `own`, which replace shared ones of the same name.
std::vector<FlagSpec> common_flags_and(std::initializer_list<FlagSpec> own);

std::optional<std::string> rules_file_from(const Flags& flags);
/// Nothing if neither --rules nor --rate is given.
std::optional<Rules> rules_from(const Flags& flags);
/// Reads a flag's value, which has commas between ranges.
std::vector<IpRange> parse_ranges(std::string_view flag, std::string_view list);
std::vector<IpRange> trusted_proxies_from(const Flags& flags);
Options options_from(const Flags& flags);

inline constexpr std::string_view rules_needed = "give --rules FILE or --rate RATE";

}  // namespace ratewell::cli
