#include "replay/formats/common_log.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.hpp"
#include "replay/formats/log_time.hpp"

namespace ratewell::replay {
namespace {

constexpr std::size_t absent = std::string_view::npos;

bool not_in_common(std::string_view attribute) { return !is_in_request_line(attribute); }

bool not_in_combined(std::string_view attribute) {
  return not_in_common(attribute) && attribute != "header.referer" &&
         attribute != "header.user-agent";
}

/// Takes what follows a backslash: nginx writes \xHH, and Apache also \" and \n and the like.
char take_escape(std::string_view& text) {
  constexpr std::string_view letters = "bnrtv";
  unsigned char byte = text.front();
  std::size_t length = 1;
  if (byte == 'x' && text.size() >= 3 &&
      std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3) {
    length = 3;
  } else if (const std::size_t at = letters.find(text.front()); at != absent) {
    byte = "\b\n\r\t\v"[at];
  }
  text.remove_prefix(length);
  return static_cast<char>(byte);
}

void append_unescaped(std::string& out, std::string_view text) {
  while (!text.empty()) {
    out += take_until(text, "\\");
    if (!text.empty()) out += take_escape(text);
  }
}

/// Takes a field in quotes off the front. False if there is none, or it is cut short.
bool take_quoted(std::string_view& text, std::string& field) {
  if (!text.starts_with('"')) return false;
  std::size_t end = text.find('"', 1);
  const auto is_escaped = [&](std::size_t at) {
    return (at - text.find_last_not_of('\\', at - 1)) % 2 == 0;
  };
  while (end != absent && is_escaped(end)) end = text.find('"', end + 1);
  if (end == absent) return false;
  field.clear();
  append_unescaped(field, text.substr(1, end - 1));
  text = trim(text.substr(end + 1));
  return true;
}

/// Reads "[host[:port]] peer ident user".
void read_prefix(std::string_view prefix, LogEntry& entry) {
  std::string_view first = take_until(prefix, " ");
  if (!first.ends_with(',') && !prefix.starts_with("- ")) {
    std::string_view rest = prefix;
    if (const std::string_view second = take_until(rest, " ");
        second.ends_with(',') || IpAddress::parse(second)) {
      entry.host = std::exchange(first, second);
      prefix = rest;
    }
  }
  entry.peer = first;
  while (entry.peer.ends_with(',') && !prefix.empty()) entry.peer += take_until(prefix, " ");
  take_until(prefix, " ");
  if (prefix != "-" && prefix != R"("")") append_unescaped(entry.user, prefix);
}

/// A client that sent no proper request still counts, with no method or path.
void read_request_line(std::string_view request, LogEntry& entry) {
  const std::string_view method = take_until(request, " ");
  if (const std::size_t version = request.rfind(" HTTP/"); version != absent) {
    request = request.substr(0, version);
  } else if (!request.starts_with('/')) {
    return;
  }
  entry.method = method;
  entry.target = trim(request);
}

}  // namespace

MaybeFailed CommonLogParser::parse(std::string_view line, bool wants_headers, LogEntry& entry) {
  // A user's name may have brackets in it, but its quotes are escaped.
  const std::size_t time_end = line.find("] \"");
  const std::size_t time_start = line.rfind(" [", time_end);
  if (time_end == absent || time_start == absent) {
    return bad_request(
        "it is neither JSON nor a common or combined log line, with a [time] and a \"request\"");
  }
  if (auto failure = read_time(line.substr(time_start + 2, time_end - time_start - 2), entry)) {
    return failure;
  }
  read_prefix(line.substr(0, time_start), entry);
  std::string_view rest = line.substr(time_end + 2);
  if (!take_quoted(rest, field_)) return bad_request("it is cut short within its request");
  read_request_line(field_, entry);

  entry.unrecorded = not_in_common;
  if (!wants_headers) return std::nullopt;
  rest.remove_prefix(std::min(rest.find('"'), rest.size()));
  for (const std::string_view name : {"referer", "user-agent", "x-forwarded-for"}) {
    if (!take_quoted(rest, field_)) break;
    if (field_ != "-") entry.headers.push_back({std::string(name), field_});
    if (name == "user-agent") entry.unrecorded = not_in_combined;
  }
  return std::nullopt;
}

MaybeFailed CommonLogParser::read_time(std::string_view text, LogEntry& entry) {
  constexpr std::string_view usual = "17/May/2015:10:05:03 +0000";
  constexpr std::size_t seconds_at = usual.find("03 ");
  const bool is_usual = text.size() == usual.size() && text[2] == '/';
  const std::chrono::seconds second(is_usual ? parse_digits(text.substr(seconds_at, 2)).value_or(60)
                                             : 60);
  const bool is_in_minute = second < std::chrono::minutes(1);
  if (is_in_minute && minute_text_.starts_with(text.substr(0, seconds_at)) &&
      minute_text_.ends_with(text.substr(seconds_at + 2))) {
    entry.time = minute_ + second;
    return std::nullopt;
  }
  const auto time = parse_log_time(text);
  if (!time) return time.failure();
  entry.time = *time;
  if (is_in_minute) {
    minute_text_ = text;
    minute_ = *time - second;
  }
  return std::nullopt;
}

}  // namespace ratewell::replay
