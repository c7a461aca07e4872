#include "server/resp/command_parser.hpp"

#include <utility>

#include "base/text.hpp"

namespace ratewell::resp {
namespace {

using Parsed = Result<std::optional<Words>>;

constexpr std::size_t max_words = 1024;

Parsed incomplete() { return std::optional<Words>(); }
Failed too_large() { return bad_request("a command is at most 64 KiB and 1024 words"); }

/// Reads a line such as "$5". Nothing if it has not all arrived.
Result<std::optional<std::size_t>> take_length(std::string_view& input, char type) {
  constexpr std::size_t longest_line = 24;
  if (!input.empty() && input.front() != type) return bad_request("expected an array of strings");
  if (input.substr(0, longest_line).find("\r\n") == std::string_view::npos) {
    if (input.size() < longest_line) return std::optional<std::size_t>();
    return bad_request("invalid length");
  }
  const auto length = parse_digits(take_until(input, "\r\n").substr(1));
  if (!length) return bad_request("invalid length");
  return std::optional(static_cast<std::size_t>(*length));
}

Parsed take_array(std::string_view& input) {
  const auto count = take_length(input, '*');
  if (!count) return count.failure();
  if (!*count) return incomplete();
  const std::size_t size = count->value_or(0);
  if (size > max_words) return too_large();
  Words words;
  while (words.size() < size) {
    const auto announced = take_length(input, '$');
    if (!announced) return announced.failure();
    if (!*announced) return incomplete();
    const std::size_t length = announced->value_or(0);
    if (length > max_command_bytes) return too_large();
    if (input.size() < length + 2) return incomplete();
    if (input.substr(length, 2) != "\r\n") return bad_request("a string is longer than it said");
    words.push_back(input.substr(0, length));
    input.remove_prefix(length + 2);
  }
  return std::optional(std::move(words));
}

Parsed take_line(std::string_view& input) {
  if (input.find('\n') == std::string_view::npos) return incomplete();
  Words words;
  for (std::string_view line = trim(take_until(input, "\n")); !line.empty(); line = trim(line)) {
    if (words.size() == max_words) return too_large();
    words.push_back(take_until(line, " "));
  }
  // A web page can post to any port, and its body would be read as commands.
  if (!words.empty() && words.back().starts_with("HTTP/"))
    return bad_request("this port does not speak HTTP");
  return std::optional(std::move(words));
}

}  // namespace

Parsed take_command(std::string_view& input) {
  const std::string_view window = input.substr(0, max_command_bytes);
  std::string_view rest = window;
  Parsed parsed = rest.starts_with('*') ? take_array(rest) : take_line(rest);
  if (parsed && *parsed) input.remove_prefix(window.size() - rest.size());
  if (parsed && !*parsed && window.size() == max_command_bytes) return too_large();
  return parsed;
}

}  // namespace ratewell::resp
