#include "rules/overrides/selectors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>
#include <fmt/format.h>

#include "base/packing.hpp"
#include "base/text.hpp"
#include "rules/request/canonical.hpp"
#include "rules/subject_label.hpp"

namespace ratewell {
namespace {

std::uint64_t first_half(const Digest& digest) {
  return std::bit_cast<std::array<std::uint64_t, 2>>(digest)[0];
}

/// A bare IPv6 address stands for its network, as in a subject.
Result<IpRange> range_of(std::string_view text, int ipv6_prefix) {
  auto range = IpRange::parse(trim(text));
  if (!range || range->base().is_v4() || text.find('/') != std::string_view::npos) return range;
  return IpRange(range->base(), ipv6_prefix);
}

}  // namespace

std::optional<Subject> subject_to_compare(
    std::span<const std::string> names,
    absl::FunctionRef<std::string_view(std::string_view)> value_of, Folding folding,
    int ipv6_prefix) {
  Subject subject;
  for (const std::string_view name : names) {
    const std::string_view value = value_of(name);
    if (value.empty()) return std::nullopt;
    const bool may_be_v6 = (name == "ip" || name == "key") && std::ranges::count(value, ':') >= 2;
    if (const auto address = may_be_v6 ? IpAddress::parse(value) : std::nullopt) {
      subject.add(name, address->masked(address->is_v4() ? address->bits() : ipv6_prefix).text());
    } else if (folding == Folding::folded) {
      subject.add(name, fold_case(value));
    } else {
      subject.add(name, value);
    }
  }
  return subject;
}

std::uint64_t hint_of(const Subject& folded, const OverrideTable& table) {
  return first_half(table.quick_digest(folded));
}

Result<Selector> make_selector(std::span<const Attribute> attributes, const RuleSet& rules,
                               const OverrideTable& table, Addresses addresses) {
  Selector whom;
  Request request;
  for (const Attribute& attribute : attributes) {
    const auto name = canonical_name(attribute.name);
    if (!name) return name.failure();
    // A request ignores an empty value. Here that would widen the override.
    if (trim(attribute.value).empty())
      return bad_request(fmt::format("attribute '{}' has no value", *name));
    if (*name != "ip" || addresses == Addresses::digested) {
      request.attributes.push_back(attribute);
      whom.names.push_back(*name);
      continue;
    }
    if (whom.range) return bad_request("attribute 'ip' is given twice");
    const auto range = range_of(attribute.value, rules.ipv6_prefix());
    if (!range) return range.failure();
    whom.range = *range;
    whom.label = "ip=" + range->text();
  }
  if (whom.names.empty()) {
    if (!whom.range) whom.label = "everyone";
    return whom;
  }

  Attributes canonical;
  if (auto failure = canonical.read(request)) return *failure;
  std::ranges::sort(whom.names);
  const auto value_of = [&](std::string_view name) { return canonical[name]; };
  const auto exact = subject_to_compare(whom.names, value_of, Folding::none, rules.ipv6_prefix());
  const auto folded =
      subject_to_compare(whom.names, value_of, Folding::folded, rules.ipv6_prefix());
  if (!exact || !folded) return bad_request("an attribute has no value");
  whom.values = {hint_of(*folded, table), table.digest(*exact), table.digest(*folded)};
  whom.label += (whom.range ? " " : "") +
                label_of(*exact, whom.values.exact, "", rules,
                         addresses == Addresses::plain ? Masking::hints : Masking::whole);
  return whom;
}

OverrideId id_of(OverrideAction action, const Selector& whom, std::string_view limit,
                 const OverrideTable& table) {
  std::string values;
  pack(values, whom.values.exact);
  Subject identity;
  identity.add(name_of(action), limit);
  identity.add("ip", whom.range ? whom.range->text() : "");
  identity.add("values", values);
  return first_half(table.digest(identity));
}

}  // namespace ratewell
