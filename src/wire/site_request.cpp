#include "wire/site_request.hpp"

#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/query.hpp"
#include "base/text.hpp"

namespace ratewell {
namespace {

/// The client's headers and query parameters that the rules read. Nothing for one with two values.
std::map<std::string, std::optional<std::string>> chosen_by_client(std::span<const Header> headers,
                                                                   std::string_view query,
                                                                   const RuleSet& rules) {
  std::map<std::string, std::optional<std::string>> values;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!rules.reads(name)) return;
    std::optional<std::string>& kept = values.try_emplace(name, value).first->second;
    if (kept != value || value.size() > max_value_bytes) kept.reset();
  };
  if (rules.reads_headers()) {
    for (const auto& [name, value] : headers) add("header." + name, value);
  }
  if (!rules.reads_query()) return values;
  while (const auto parameter = take_parameter(query)) {
    add("query." + lower_case(parameter->name), parameter->value.value_or(""));
  }
  return values;
}

}  // namespace

MaybeFailed add_attributes(const SiteRequest& site, const RuleSet& rules, Request& request) {
  std::string_view query = site.target.substr(0, site.target.find('#'));
  const std::string_view path = take_until(query, "?");
  request.attributes.reserve(3);
  for (const auto& [name, value] : {std::pair<std::string_view, std::string_view>("ip", site.ip),
                                    {"method", site.method},
                                    {"host", site.host},
                                    {"path", path.empty() && !site.method.empty() ? "/" : path},
                                    {"user", site.user}}) {
    if (!value.empty() && (name == "ip" || rules.reads(name))) {
      request.attributes.push_back({std::string(name), std::string(value)});
    }
  }
  const auto chosen = chosen_by_client(site.headers, query, rules);
  for (const auto& [name, value] : chosen) {
    if (value) request.attributes.push_back({name, *value});
  }
  for (const auto& [name, value] : chosen) {
    if (value) continue;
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
