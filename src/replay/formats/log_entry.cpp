#include "replay/formats/log_entry.hpp"

#include <algorithm>

#include <absl/strings/str_replace.h>

#include "base/text.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell::replay {
namespace {

void assign(std::string& out, const std::optional<std::string_view>& value, Escapes escapes) {
  out.clear();
  if (value && !Fields::is_blank(*value)) append_unescaped(out, *value, escapes);
}

/// A client that sent no proper request still counts, with no method or path.
void split_request_line(LogEntry& entry) {
  std::string_view request = entry.target;
  const std::string_view method = take_until(request, " ");
  const std::size_t version = request.rfind(" HTTP/");
  if (version == std::string_view::npos && !request.starts_with('/')) return entry.target.clear();
  entry.method = method;
  request = trim(request.substr(0, version));
  entry.target.erase(0, static_cast<std::size_t>(request.data() - entry.target.data()))
      .resize(request.size());
}

void join_path_and_query(const Fields& fields, Escapes escapes, LogEntry& entry) {
  assign(entry.target, fields[Role::path] ? fields[Role::path] : fields[Role::decoded_path],
         escapes);
  if (!fields[Role::path])
    absl::StrReplaceAll({{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}}, &entry.target);
  const std::string_view query = fields[Role::query].value_or("");
  if (Fields::is_blank(query)) return;
  if (!query.starts_with('?')) entry.target += '?';
  append_unescaped(entry.target, query, escapes);
}

void fill_request(const Fields& fields, LogEntry& entry) {
  // IIS leaves the plus signs of a URL as they are.
  const Escapes escapes = fields.escapes == Escapes::plus ? Escapes::none : fields.escapes;
  const bool has_line = fields[Role::request_line].has_value();
  const bool has_target = has_line || fields[Role::target];
  assign(entry.method, fields[Role::method], escapes);
  if (has_target) {
    assign(entry.target, fields[has_line ? Role::request_line : Role::target], escapes);
    // Some formats have the name "request" for the target alone.
    if (has_line && !entry.target.starts_with('/')) split_request_line(entry);
  } else {
    join_path_and_query(fields, escapes, entry);
  }
  assign(entry.host, fields[Role::host] ? fields[Role::host] : fields[Role::server_name], escapes);
  if (const std::size_t origin = entry.target.size() - without_origin(entry.target).size();
      origin > 0 && entry.host.empty()) {
    std::string_view authority = std::string_view(entry.target).substr(0, origin);
    take_until(authority, "://");
    entry.host = authority;
  }
  entry.coverage = {.everything = false,
                    .method = has_line || fields[Role::method],
                    .path = has_target || fields[Role::path] || fields[Role::decoded_path],
                    .query = has_target || fields[Role::query],
                    .host = fields[Role::host].has_value(),
                    .headers = fields.has_every_header};
}

std::string header_name(std::string_view logged, const Fields& fields) {
  std::string name = lower_case(logged);
  if (fields.has_underscores_for_dashes) std::ranges::replace(name, '_', '-');
  return name;
}

void fill_headers(const Fields& fields, bool wants_headers, LogEntry& entry) {
  constexpr std::string_view forwarded_for = "x-forwarded-for";
  entry.headers.clear();
  entry.forwarded_for.clear();
  const auto add = [&](std::string_view logged_name, std::string_view value) {
    if (!wants_headers && (logged_name.size() != forwarded_for.size() || Fields::is_blank(value)))
      return;
    Header& header = entry.headers.emplace_back(Header{header_name(logged_name, fields), ""});
    assign(header.value, value, fields.escapes);
    if (header.name == forwarded_for && !header.value.empty())
      entry.forwarded_for += "," + header.value;
  };
  for (const auto& [name, value] : fields.headers) add(name, value);

  const std::string_view last = fields[Role::trailing_text].value_or("");
  const std::string_view last_entry = last.substr(last.rfind(' ') + 1);
  entry.is_forwarded_for_in_doubt =
      std::ranges::count(last_entry, ':') == 1 || last_entry.starts_with('[');
  if (const auto& leading = fields[Role::leading_addresses]) {
    add(forwarded_for, *leading);
  } else if (fields[Role::trailing_text] && !entry.is_forwarded_for_in_doubt) {
    add(forwarded_for, last);
  }
}

/// A private address before a public one is as likely the peer before X-Forwarded-For.
bool is_order_in_doubt(const Fields& fields, std::string_view peer_text) {
  const auto& leading = fields[Role::leading_addresses];
  if (!leading) return false;
  const auto first = IpAddress::parse(*leading);
  const auto peer = IpAddress::parse(peer_text);
  return first && peer && first->is_private() && !peer->is_private();
}

}  // namespace

bool Coverage::has(std::string_view attribute) const {
  if (everything) return true;
  if (attribute.starts_with("header.")) {
    // Caddy logs every header, but blanks these.
    return headers && attribute != "header.authorization" &&
           attribute != "header.proxy-authorization" && attribute != "header.cookie";
  }
  return (method && attribute == "method") || (path && attribute == "path") ||
         (host && attribute == "host") || (query && attribute.starts_with("query."));
}

MaybeFailed fill_entry(const Fields& fields, bool wants_headers, LogEntry& entry) {
  assign(entry.peer, fields[Role::peer], Escapes::none);
  if (const auto& with_port = fields[Role::peer_and_port])
    entry.peer = with_port->substr(0, with_port->rfind(':'));
  if (is_order_in_doubt(fields, entry.peer)) {
    return bad_request(
        "it starts with two addresses, and either may be X-Forwarded-For; say which with --format");
  }
  // Apache writes an empty name in quotes.
  assign(entry.user, fields[Role::user] == R"("")" ? std::nullopt : fields[Role::user],
         fields.escapes);
  fill_request(fields, entry);
  fill_headers(fields, wants_headers, entry);
  return std::nullopt;
}

}  // namespace ratewell::replay
