#include "store/redis/url.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "base/query.hpp"
#include "base/text.hpp"

namespace ratewell::redis {
namespace {

constexpr std::uint16_t redis_port = 6379;
constexpr std::uint16_t sentinel_port = 26379;
constexpr std::size_t longest_socket_path = 107;

constexpr std::string_view redis_form = "redis://[user:password@]host[:port][/db]";
constexpr std::string_view sentinel_form = "redis+sentinel://host:port,host:port/name[/db]";
constexpr std::string_view unix_form = "unix://[user:password@]/path[?db=N]";

Failed bad_url(std::string_view problem, std::string_view form) {
  return bad_request(fmt::format("the store URL {}; write {}", problem, form));
}

Credentials take_credentials(std::string_view& url) {
  // The last '@', so that a password needs no escape but for '%'.
  const std::size_t at = url.rfind('@');
  if (at == std::string_view::npos || url.starts_with('/')) return {};
  std::string_view text = url.substr(0, at);
  url.remove_prefix(at + 1);
  // With no colon it is a password, as for redis-cli.
  const bool has_user = text.find(':') != std::string_view::npos;
  const std::string_view user = has_user ? take_until(text, ":") : "";
  return {percent_decode(user), percent_decode(text)};
}

Result<Location> with_database(Location location, std::string_view text, std::string_view form) {
  const auto database = text.empty() ? 0 : parse_digits(text);
  if (!database || *database > std::numeric_limits<std::int32_t>::max()) {
    return bad_url("ends in something other than a database number", form);
  }
  location.database = *database;
  return location;
}

/// As redis-py spells it, since that is what hosts tell their users to append.
MaybeFailed read_options(std::string_view options, Location& location) {
  constexpr std::string_view form = "rediss://host?ssl_cert_reqs=none";
  while (const auto option = take_parameter(options)) {
    if (option->name != "ssl_cert_reqs") return bad_url("takes no option but ssl_cert_reqs", form);
    if (!location.tls) return bad_url("has an option for TLS, which it does not use", form);
    const std::string value = lower_case(option->value.value_or(""));
    location.verifies = value == "required" || value == "cert_required";
    if (!location.verifies && value != "none" && value != "cert_none")
      return bad_url("takes none or required for ssl_cert_reqs", form);
  }
  return std::nullopt;
}

}  // namespace

Result<Location> parse_url(std::string_view url) {
  std::string scheme = lower_case(take_until(url, "://"));
  if (const std::string_view valkey = "valkey"; scheme.starts_with(valkey))
    scheme.replace(0, valkey.size(), "redis");
  Location location{.tls = scheme.starts_with("rediss"), .credentials = take_credentials(url)};
  if (scheme == "unix") {
    const std::string path = percent_decode(take_until(url, "?"));
    if (!path.starts_with('/') || path.size() > longest_socket_path) {
      return bad_url("needs an absolute path of up to 107 bytes", unix_form);
    }
    location.addresses = {{path}};
    const auto option = take_parameter(url).value_or(QueryParameter{"db", ""});
    if (option.name != "db" || !option.value || !url.empty()) {
      return bad_url("takes no option but db", unix_form);
    }
    return with_database(location, *option.value, unix_form);
  }

  const bool sentinel = scheme == "redis+sentinel" || scheme == "rediss+sentinel";
  if (!sentinel && scheme != "redis" && scheme != "rediss") {
    return bad_url("is of no known kind",
                   "memory, or start with redis://, rediss://, redis+sentinel:// or unix://");
  }
  const std::string_view form = sentinel ? sentinel_form : redis_form;
  std::string_view options = url;
  url = take_until(options, "?");
  if (auto failure = read_options(options, location)) return *failure;
  for (auto hosts = take_until(url, "/"); location.addresses.empty() || !hosts.empty();) {
    const auto address =
        HostPort::parse(trim(take_until(hosts, ",")), sentinel ? sentinel_port : redis_port);
    if (!address || address->port == 0) return bad_url("has a bad host or port", form);
    location.addresses.push_back(*address);
  }
  if (sentinel) {
    location.primary_name = percent_decode(take_until(url, "/"));
    if (location.primary_name.empty()) return bad_url("lacks the primary's name", form);
  }
  return with_database(location, url, form);
}

}  // namespace ratewell::redis
