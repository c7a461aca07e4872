#include "replay/formats/variables.hpp"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/text.hpp"
#include "replay/formats/log_time.hpp"

namespace ratewell::replay {
namespace {

bool consists_of(std::string_view text, bool (*is_usual)(unsigned char), std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_usual(c) || std::ranges::count(others, c) > 0;
  });
}

bool is_word(std::string_view text) {
  return !text.empty() && text.find(' ') == std::string_view::npos;
}
bool is_number(std::string_view text) { return consists_of(text, absl::ascii_isdigit, "-+."); }
bool is_name(std::string_view text) { return consists_of(text, absl::ascii_isalnum, "-_."); }
bool is_service(std::string_view text) {
  return consists_of(trim(text), absl::ascii_isalnum, "-_.@");
}

bool is_peer(std::string_view text) { return looks_like_address(text) || text == "unix:"; }
bool is_one_peer(std::string_view text) { return is_word(text) && is_peer(text); }
bool is_forwarded_list(std::string_view text) { return text == "-" || looks_like_address(text); }

/// An address is a virtual host only with a port, as in Apache's vhost_combined.
bool is_virtual_host(std::string_view text) {
  return text.starts_with('[')
             ? looks_like_address(text)
             : consists_of(text, absl::ascii_isalnum, "-_.*:") &&
                   text.find(':') == text.rfind(':') &&
                   (!looks_like_address(text) || std::ranges::count(text, ':') > 0);
}

bool is_ident(std::string_view text) {
  return text == "-" || (is_word(text) && !text.ends_with(',') && !looks_like_address(text));
}

/// A name may have spaces, but a lone dash beside one is a field that the format lacks.
bool is_user(std::string_view text) {
  const bool follows_brackets =
      text.starts_with('[') && text.find("] - ") != std::string_view::npos;
  return !text.starts_with("- ") && !text.ends_with(" -") && !follows_brackets;
}

bool is_iso_time(std::string_view text) {
  return text.size() >= 20 && text[10] == 'T' && consists_of(text, absl::ascii_isdigit, "-:.+TZ");
}

/// As in "Jan  1 08:00:01", perhaps with a fraction.
bool is_syslog_time(std::string_view text) {
  return text.size() >= 15 && text[3] == ' ' && text[6] == ' ' && text[9] == ':' && text[12] == ':';
}

/// As in "nginx" or "haproxy[812]".
bool is_syslog_tag(std::string_view text) {
  return consists_of(text, absl::ascii_isalnum, "-_./[]");
}
bool is_stream(std::string_view text) { return text == "stdout" || text == "stderr"; }
bool is_object(std::string_view text) { return text.starts_with('{'); }

const std::vector<Variable>& variables() {
  static const std::vector<Variable> all{
      {"time_local", Role::time, nullptr, std::string_view("17/May/2015:10:05:03 +0000").size()},
      {"time_iso8601", Role::time, nullptr, std::string_view("2015-05-17T10:05:03Z").size()},
      {"msec", Role::time},
      {"remote_addr", Role::peer, is_peer, 0, true},
      {"remote_user", Role::user, is_user},
      {"request", Role::request_line},
      {"request_method", Role::method},
      {"request_uri", Role::target},
      {"uri", Role::decoded_path},
      {"document_uri", Role::decoded_path},
      {"args", Role::query},
      {"query_string", Role::query},
      {"host", Role::host},
      {"http_host", Role::host},
      {"server_name", Role::server_name},
      {"status", Role::none, is_number},
      {"http_x_forwarded_for", Role::header, nullptr, 0, true, "x-forwarded-for"},
      {"proxy_add_x_forwarded_for", Role::header, nullptr, 0, true, "x-forwarded-for"},

      // Our own.
      {"any_time", Role::time},
      {"one_peer", Role::peer, is_one_peer},
      {"any_peer", Role::peer, nullptr, 0, true},
      {"peer_and_port", Role::peer_and_port, looks_like_address},
      {"raw_path", Role::path},
      {"virtual_host", Role::host, is_virtual_host},
      {"leading_addresses", Role::leading_addresses, is_forwarded_list, 0, true},
      {"trailing_text", Role::trailing_text},
      {"ident", Role::none, is_ident},
      {"word", Role::none, is_word},
      {"number", Role::none, is_number},
      {"caddy_logger", Role::logger},
      {"caddy_json", Role::json, is_object},
      {"wrapped_line", Role::message},
      {"iso_stamp", Role::none, is_iso_time},
      {"syslog_stamp", Role::none, is_syslog_time, 15},
      {"syslog_host", Role::none, is_name},
      {"syslog_tag", Role::none, is_syslog_tag},
      {"compose_service", Role::none, is_service},
      {"cri_stream", Role::none, is_stream},
      {"cri_flag", Role::partial_flag, is_word},
  };
  return all;
}

}  // namespace

Variable variable_named(std::string_view name) {
  constexpr std::string_view time_part = "time:";
  constexpr std::string_view header = "http_";
  if (name.starts_with(time_part)) {
    const std::string layout(name.substr(time_part.size()));
    return {std::string(name), Role::time_part, nullptr, least_width_of(layout), false, layout};
  }
  const std::string lower = lower_case(name);
  const auto known = std::ranges::find(variables(), lower, &Variable::name);
  if (known != variables().end()) return *known;
  if (lower.starts_with(header)) {
    return {lower, Role::header, nullptr,
            0,     false,        absl::StrReplaceAll(lower.substr(header.size()), {{"_", "-"}})};
  }
  // nginx lists each upstream that it tried.
  return {lower, Role::none, nullptr, 0, lower.starts_with("upstream_")};
}

bool looks_like_address(std::string_view text) {
  int dots = 0;
  int colons = 0;
  bool has_letters = false;
  for (const char c : text.substr(text.find_last_of(", ") + 1)) {
    if (c == '%') break;
    if (c == '.')
      ++dots;
    else if (c == ':')
      ++colons;
    else if (absl::ascii_isxdigit(c) || c == '[' || c == ']')
      has_letters = has_letters || !absl::ascii_isdigit(c);
    else
      return false;
  }
  return colons >= 2 || (dots == 3 && !has_letters);
}

}  // namespace ratewell::replay
