#include "rules/native/likely_mistakes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "algorithms/slots.hpp"

namespace ratewell {
namespace {

/// Any name can be an attribute, so only swapped letters and plurals are taken for slips.
std::string_view meant_by(const std::string& name) {
  for (const std::string_view known : {"method", "host", "path"}) {
    if (name != known &&
        (std::ranges::is_permutation(name, known) || name == fmt::format("{}s", known)))
      return known;
  }
  return {};
}

/// Whether an earlier override takes all of its requests. Each pattern is tried as a value, since
/// only a wildcard that covers as much fits the `*` in it.
bool is_hidden(const Limit& limit, const FileOverride& later) {
  if (std::ranges::any_of(later.match, &Condition::has_ranges)) return false;
  Request request;
  for (const Condition& condition : later.match)
    request.attributes.push_back({condition.attribute(), condition.patterns().front()});
  const auto chosen = [&]() -> const FileOverride* {
    Attributes attributes;
    return attributes.read(request) ? nullptr : limit.override_for(attributes);
  };
  const FileOverride* earlier = chosen();
  if (earlier == nullptr || earlier >= &later) return false;
  for (std::size_t i = 0; i < later.match.size(); ++i) {
    for (const std::string& pattern : later.match[i].patterns()) {
      request.attributes[i].value = pattern;
      if (chosen() != earlier) return false;
    }
  }
  return true;
}

}  // namespace

std::vector<std::string> likely_mistakes(const Limit& limit) {
  std::vector<std::string> found;
  for (const std::string& name : limit.attributes_read()) {
    if (const std::string_view meant = meant_by(name); !meant.empty())
      found.push_back(
          fmt::format("limit '{}' reads '{}'; did you mean '{}'?", limit.name, name, meant));
  }
  for (const FileOverride& each : limit.overrides) {
    if (!is_hidden(limit, each)) continue;
    found.push_back(
        fmt::format("in limit '{}', override {} is hidden by an earlier one; put it first",
                    limit.name, &each - limit.overrides.data() + 1));
  }
  const bool costs_one = std::holds_alternative<std::monostate>(limit.cost);
  if (limit.quota.is_concurrent() && costs_one && limit.quota.count > Slots::most_open) {
    found.push_back(
        fmt::format("limit '{}' is only reached at costs above 1, since a subject may have {} "
                    "reservations open",
                    limit.name, Slots::most_open));
  }
  return found;
}

}  // namespace ratewell
