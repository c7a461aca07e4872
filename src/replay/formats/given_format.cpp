#include "replay/formats/given_format.hpp"

#include <algorithm>
#include <map>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "replay/formats/log_time.hpp"

namespace ratewell::replay {
namespace {

using Translations = std::map<std::string_view, std::string_view>;

std::string translated(const Translations& translations, std::string_view name) {
  const auto found = translations.find(name);
  return fmt::format("${{{}}}", found == translations.end() ? "_" : found->second);
}

std::string header_variable(std::string_view header) {
  return fmt::format("${{http_{}}}", absl::StrReplaceAll(for_abseil(header), {{"-", "_"}}));
}

/// Fails for a format that no line could be replayed from.
Result<LineFormat> usable_format(std::string_view description, Escapes escapes,
                                 std::string_view time, std::string_view client) {
  auto format = LineFormat::parse(description, escapes);
  if (!format) return format;
  if (!format->has(Role::time) && !gives_whole_time(format->time_layout())) {
    return bad_request(fmt::format("it has no whole date and time, such as {}", time));
  }
  if (!format->has(Role::peer) && !format->has_forwarded_for()) {
    return bad_request(
        fmt::format("it has no client; write {} for the field with the client's address", client));
  }
  return format;
}

/// Takes a word of a server's configuration off the front, without its quotes.
Result<std::string_view> take_argument(std::string_view& text) {
  const bool is_quoted = text.starts_with('\'') || text.starts_with('"');
  std::size_t end = is_quoted ? 1 : text.find_first_of(" \t\r\n;");
  while (is_quoted && end < text.size() && text[end] != text.front())
    end += text[end] == '\\' ? 2 : 1;
  if (is_quoted && end >= text.size()) return bad_request("a quote is not closed");
  const std::string_view word = is_quoted ? text.substr(1, end - 1) : text.substr(0, end);
  text = trim(text.substr(word.size() + (is_quoted ? 2 : 0)));
  return word;
}

std::string unescaped(std::string_view text) {
  std::string plain;
  append_unescaped(plain, text, Escapes::backslash);
  return plain;
}

Result<LineFormat> parse_nginx_text(std::string_view text, Escapes escapes) {
  const std::string description = absl::StrReplaceAll(
      unescaped(text),
      {{"$uri$is_args$args", "${request_uri}"}, {"$uri$is_args$query_string", "${request_uri}"}});
  return usable_format(trim(description), escapes, "$time_local", "$remote_addr");
}

/// Reads "[NAME] [escape=...] 'text' 'more text';".
Result<LineFormat> parse_nginx_arguments(std::string_view text, bool has_name) {
  std::string joined;
  Escapes escapes = Escapes::backslash;
  while (!text.empty() && !text.starts_with(';')) {
    if (text.starts_with('#')) {
      take_until(text, "\n");
      text = trim(text);
      continue;
    }
    const auto word = take_argument(text);
    if (!word) return word.failure();
    if (*word == "escape=none") escapes = Escapes::none;
    if (!std::exchange(has_name, false) && !word->starts_with("escape=")) joined += *word;
  }
  return parse_nginx_text(joined, escapes);
}

std::string apache_time(std::string_view layout) {
  if (layout.starts_with("begin:") || layout.starts_with("end:")) take_until(layout, ":");
  if (layout.empty()) return "[${any_time}]";
  if (layout == "sec" || layout == "msec" || layout == "usec") return "${any_time}";
  return fmt::format("${{time:{}}}", layout.ends_with("sec_frac") ? "%E*f" : layout);
}

/// Takes a directive such as "%>s" or "%{Referer}i" off the front, after its percent sign.
/// `client` is the one that has the client's address.
std::string take_apache_directive(std::string_view& text, std::string_view client) {
  if (text.starts_with(client)) {
    text.remove_prefix(client.size());
    return "${remote_addr}";
  }
  static const Translations variables{
      {"u", "remote_user"}, {"r", "request"},     {"m", "request_method"}, {"U", "uri"},
      {"q", "args"},        {"v", "server_name"}, {"V", "host"},           {"s", "status"}};
  text.remove_prefix(std::min(text.find_first_not_of("<>!,0123456789"), text.size()));
  const std::string_view argument = text.starts_with('{') ? take_until(text, "}").substr(1) : "";
  const std::string_view letter = text.substr(0, text.starts_with('^') ? 3 : 1);
  text.remove_prefix(letter.size());
  if (letter == "%") return "%";
  if (letter == "t") return apache_time(argument);
  if (letter == "i") return header_variable(argument);
  if (letter == "U" && text.starts_with("%q")) {
    text.remove_prefix(2);
    return "${request_uri}";
  }
  return translated(variables, letter);
}

Result<LineFormat> parse_apache_text(std::string_view text) {
  const std::string plain = unescaped(text);
  // The best comes last: %h may be a name, and %{c}a a balancer.
  std::string_view client = "{c}a";
  for (const std::string_view directive : {"%h", "%a"}) {
    if (plain.find(directive) != std::string::npos) client = directive.substr(1);
  }
  std::string description;
  for (std::string_view rest = trim(plain); !rest.empty();) {
    description += take_until(rest, "%");
    if (!rest.empty()) description += take_apache_directive(rest, client);
  }
  return usable_format(description, Escapes::backslash, "Apache's %t or nginx's $time_local", "%h");
}

}  // namespace

Result<LineFormat> parse_server_format(std::string_view text) {
  // Apache's directive may go on after a backslash.
  const std::string one_line =
      absl::StrReplaceAll(for_abseil(text), {{"\\\r\n", ""}, {"\\\n", ""}});
  text = trim(one_line);
  const std::string_view first_word = text.substr(0, text.find_first_of(" \t\r\n"));
  std::string_view arguments = trim(text.substr(first_word.size()));
  if (first_word == "log_format") return parse_nginx_arguments(arguments, true);
  if (text.starts_with('\'') || text.starts_with("escape="))
    return parse_nginx_arguments(text, false);
  if (text.starts_with('#')) return bad_request("it is a comment; take the # off each line");
  if (const std::string directive = lower_case(first_word);
      directive == "logformat" || directive == "customlog") {
    if (directive == "customlog" && !take_argument(arguments))
      return bad_request("a quote is not closed");
    const auto quoted = take_argument(arguments);
    return quoted ? parse_apache_text(*quoted) : quoted.failure();
  }
  if (text.find('$') != std::string_view::npos) return parse_nginx_text(text, Escapes::backslash);
  if (text.find('%') != std::string_view::npos) return parse_apache_text(text);
  return bad_request(
      "it must be the whole of nginx's log_format line or Apache's LogFormat line, in single "
      "quotes so that the shell leaves each $ alone");
}

Result<LineFormat> parse_w3c_fields(std::string_view names, char separator) {
  static const Translations variables{{"date", "time:%Y-%m-%d"},
                                      {"time", "time:%H:%M:%E*S"},
                                      {"c-ip", "remote_addr"},
                                      {"cs-method", "request_method"},
                                      {"cs-uri", "request_uri"},
                                      {"cs-uri-stem", "raw_path"},
                                      {"cs-uri-query", "args"},
                                      {"cs-username", "remote_user"},
                                      {"cs-host", "host"},
                                      {"x-host-header", "host"},
                                      {"cs(host)", "server_name"},
                                      {"sc-status", "status"},
                                      {"x-forwarded-for", "http_x_forwarded_for"}};
  const std::string all = absl::StrReplaceAll(lower_case(names), {{"\t", " "}});
  std::string description;
  for (std::string_view rest = trim(all); !rest.empty(); rest = trim(rest)) {
    const std::string_view name = take_until(rest, " ");
    if (!description.empty()) description += separator;
    const bool is_header =
        name.starts_with("cs(") && name.ends_with(')') && !variables.contains(name);
    description +=
        is_header ? header_variable(name.substr(3, name.size() - 4)) : translated(variables, name);
  }
  const bool is_cloudfront = all.find("x-edge-") != std::string::npos;
  return usable_format(description, is_cloudfront ? Escapes::percent : Escapes::plus,
                       "'date' and 'time'", "'c-ip'");
}

}  // namespace ratewell::replay
