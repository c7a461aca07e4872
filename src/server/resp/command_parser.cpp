#include "server/resp/command_parser.hpp"

#include <cstdint>

#include "base/text.hpp"

namespace ratewell::resp {
namespace {

using Parsed = Result<bool>;

constexpr std::size_t max_words = 1024;

Failed too_large() { return bad_request("a command is at most 64 KiB and 1024 words"); }

enum class Length : std::uint8_t { read, incomplete, invalid };

/// Reads a line such as "$5".
Length take_length(std::string_view& input, char type, std::size_t& length) {
  constexpr std::size_t most_digits = 18;
  if (input.empty()) return Length::incomplete;
  if (input.front() != type) return Length::invalid;
  std::size_t end = 1;
  for (length = 0; end < input.size() && input[end] >= '0' && input[end] <= '9'; ++end) {
    if (end > most_digits) return Length::invalid;
    length = (10 * length) + static_cast<std::size_t>(input[end] - '0');
  }
  if (input.size() < end + 2) return Length::incomplete;
  if (end == 1 || input[end] != '\r' || input[end + 1] != '\n') return Length::invalid;
  input.remove_prefix(end + 2);
  return Length::read;
}

Parsed stop_at(Length outcome) {
  if (outcome == Length::incomplete) return false;
  return bad_request("expected an array of strings, and found an invalid length or type");
}

Parsed take_array(std::string_view& input, Words& words) {
  std::size_t count = 0;
  if (const Length head = take_length(input, '*', count); head != Length::read)
    return stop_at(head);
  if (count > max_words) return too_large();
  for (std::size_t length = 0; words.size() < count; input.remove_prefix(length + 2)) {
    if (const Length head = take_length(input, '$', length); head != Length::read) {
      return stop_at(head);
    }
    if (length > max_command_bytes) return too_large();
    if (input.size() < length + 2) return false;
    if (input[length] != '\r' || input[length + 1] != '\n') {
      return bad_request("a string is longer than it said");
    }
    words.emplace_back(input.data(), length);
  }
  return true;
}

Parsed take_line(std::string_view& input, Words& words) {
  if (input.find('\n') == std::string_view::npos) return false;
  for (std::string_view line = trim(take_until(input, "\n")); !line.empty(); line = trim(line)) {
    if (words.size() == max_words) return too_large();
    words.push_back(take_until(line, " "));
  }
  // A web page can post to any port, and its body would be read as commands.
  if (!words.empty() && words.back().starts_with("HTTP/"))
    return bad_request("this port does not speak HTTP");
  return true;
}

}  // namespace

Parsed take_command(std::string_view& input, Words& words) {
  words.clear();
  const std::string_view window = input.substr(0, max_command_bytes);
  std::string_view rest = window;
  Parsed parsed = rest.starts_with('*') ? take_array(rest, words) : take_line(rest, words);
  if (parsed && *parsed) input.remove_prefix(window.size() - rest.size());
  if (parsed && !*parsed && window.size() == max_command_bytes) return too_large();
  return parsed;
}

}  // namespace ratewell::resp
