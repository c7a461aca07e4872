#include "wire/site_request.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/query.hpp"
#include "base/text.hpp"

namespace ratewell {
namespace {

/// Those that a rule or an override reads.
struct WantedAttributes {
  const RuleSet& rules;
  std::set<std::vector<std::string>> of_overrides;

  [[nodiscard]] bool has(std::string_view name) const {
    return rules.reads(name) || std::ranges::any_of(of_overrides, [&](const auto& names) {
             return std::ranges::count(names, name) > 0;
           });
  }

  [[nodiscard]] bool overrides_read(std::string_view prefix) const {
    return std::ranges::any_of(of_overrides | std::views::join,
                               [&](const std::string& name) { return name.starts_with(prefix); });
  }
};

/// The client's headers and query parameters that are wanted. Nothing for one with two values.
std::map<std::string, std::optional<std::string>> chosen_by_client(std::span<const Header> headers,
                                                                   std::string_view query,
                                                                   const WantedAttributes& wanted) {
  std::map<std::string, std::optional<std::string>> values;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!wanted.has(name)) return;
    std::optional<std::string>& kept = values.try_emplace(name, value).first->second;
    if (kept != value || value.size() > max_value_bytes) kept.reset();
  };
  if (wanted.rules.reads_headers() || wanted.overrides_read("header.")) {
    for (const auto& [name, value] : headers) add("header." + name, value);
  }
  if (!wanted.rules.reads_query() && !wanted.overrides_read("query.")) return values;
  while (const auto parameter = take_parameter(query)) {
    add("query." + lower_case(parameter->name), parameter->value.value_or(""));
  }
  return values;
}

}  // namespace

MaybeFailed add_attributes(const SiteRequest& site, const RuleSet& rules, Request& request,
                           const OverrideTable* overrides) {
  WantedAttributes wanted{rules, {}};
  if (overrides != nullptr) wanted.of_overrides = overrides->name_sets();
  std::string_view query = site.target.substr(0, site.target.find('#'));
  const std::string_view path = take_until(query, "?");
  request.attributes.reserve(3);
  for (const auto& [name, value] : {std::pair<std::string_view, std::string_view>("ip", site.ip),
                                    {"method", site.method},
                                    {"host", site.host},
                                    {"path", path.empty() && !site.method.empty() ? "/" : path},
                                    {"user", site.user}}) {
    if (!value.empty() && (name == "ip" || wanted.has(name))) {
      request.attributes.push_back({std::string(name), std::string(value)});
    }
  }
  const auto chosen = chosen_by_client(site.headers, query, wanted);
  for (const auto& [name, value] : chosen) {
    if (value) request.attributes.push_back({name, *value});
  }
  for (const auto& [name, value] : chosen) {
    if (value || !rules.reads(name)) continue;
    // The application may act on one value while we judge the other.
    Attributes others;
    if (!others.read(request) && rules.depends_on(name, others)) {
      return bad_request(fmt::format("'{}' must have one value, of up to 8 KiB", name));
    }
  }
  return std::nullopt;
}

// Each trusted hop vouches for the entry that it added, and whatever is further left is hearsay.
Result<std::optional<ForwardedClient>> find_client(std::string_view list,
                                                   std::span<const IpRange> trusted) {
  std::optional<ForwardedClient> client;
  while (!list.empty()) {
    const std::size_t start = list.rfind(',') + 1;
    const std::string_view entry = trim(list.substr(start));
    list = list.substr(0, start > 0 ? start - 1 : 0);
    // nginx writes "unix:" for a peer on its Unix socket, which is a hop on its own machine.
    if (entry.empty() || (!client && entry == "unix:")) continue;
    if (client && !client->address.is_in_any(trusted)) {
      client->has_entries_before = true;
      break;
    }
    const auto address = IpAddress::parse(entry);
    if (!address) {
      return bad_request(
          "X-Forwarded-For has something other than an IP address where the client's should be");
    }
    client = {*address};
  }
  return client;
}

}  // namespace ratewell
