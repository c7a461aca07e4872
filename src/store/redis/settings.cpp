#include "store/redis/settings.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::redis {
namespace {

constexpr std::uint16_t default_port = 6379;

Failed bad_url(std::string_view problem) {
  return bad_request(fmt::format(
      "the store {}; write 'memory' or 'redis://[user:password@]host[:port][/db]'", problem));
}

/// With no colon it is a password, as for redis-cli.
Credentials parse_credentials(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {.password = percent_decode(text)};
  return {percent_decode(text.substr(0, colon)), percent_decode(text.substr(colon + 1))};
}

}  // namespace

Result<Location> parse_url(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos || lower_case(url.substr(0, scheme_end)) != "redis") {
    return bad_url("is of no known kind");
  }
  url.remove_prefix(scheme_end + 3);

  Location location;
  // The last '@', so that a password needs no escape but for '%'.
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    location.credentials = parse_credentials(url.substr(0, at));
    url.remove_prefix(at + 1);
  }
  const std::size_t slash = std::min(url.find('/'), url.size());
  const auto address = HostPort::parse(url.substr(0, slash), default_port);
  if (!address || address->port == 0) return bad_url("URL has a bad host or port");
  location.address = *address;

  if (slash + 1 < url.size()) {
    const auto database = parse_digits(url.substr(slash + 1));
    if (!database || *database > std::numeric_limits<std::int32_t>::max()) {
      return bad_url("URL has something other than a database number after its host");
    }
    location.database = *database;
  }
  return location;
}

}  // namespace ratewell::redis
