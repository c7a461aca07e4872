#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Every format is described in nginx's variables, with a few of our own.

namespace ratewell::replay {

/// What a field says of the request.
enum class Role : std::uint8_t {
  none,
  time,
  time_part,  ///< One of several fields that give the time together.
  peer,
  peer_and_port,  ///< With no brackets around an IPv6 address.
  request_line,
  method,
  target,
  path,
  decoded_path,
  query,
  host,
  server_name,  ///< Stands in for the host.
  user,
  header,
  leading_addresses,  ///< Before the peer in a combined line. Most likely X-Forwarded-For.
  trailing_text,      ///< After the agent in a combined line. Most likely X-Forwarded-For.
  logger,             ///< Which of Caddy's logs the line is from.
  json,               ///< Has the rest of the fields.
  message,            ///< The line that a wrapper holds.
  partial_flag,       ///< "P" if that goes on in the next line.
};
inline constexpr std::size_t role_count = static_cast<std::size_t>(Role::partial_flag) + 1;

struct Variable {
  std::string name;
  Role role = Role::none;
  /// Whether a text can be its value. This is what tells one format from another.
  bool (*fits)(std::string_view text) = nullptr;
  /// Separators within this many bytes are part of the value.
  std::size_t least_width = 0;
  /// As in "a, b".
  bool is_list = false;
  /// A header's name in lower case, or a time part's layout as strftime has it.
  std::string detail{};
};

/// `name` has no dollar sign. One that we have no use for has no role, and fits anything.
Variable variable_named(std::string_view name);

/// Whether the text, or the last entry of a list, is written as an IP address is. It is quicker
/// than parsing, and less strict.
bool looks_like_address(std::string_view text);

}  // namespace ratewell::replay
