#include "replay/formats/json_log.hpp"

#include <cstdint>

#include <fmt/format.h>

#include "base/text.hpp"
#include "replay/formats/log_time.hpp"
#include "wire/json_events.hpp"

namespace ratewell::replay {
namespace {

/// Caddy logs every header, but blanks these.
bool is_redacted(std::string_view header) {
  return header == "authorization" || header == "proxy-authorization" || header == "cookie";
}

bool not_in_traefik(std::string_view attribute) {
  return !is_in_request_line(attribute) && attribute != "host";
}

bool not_in_caddy(std::string_view attribute) {
  constexpr std::string_view header = "header.";
  return attribute.starts_with(header) ? is_redacted(attribute.substr(header.size()))
                                       : not_in_traefik(attribute);
}

/// Picks the fields that it knows out of the parser's events, so that a line that is cut short
/// still gives those that it has.
class FieldPicker : public JsonEvents {
 public:
  FieldPicker(LogEntry& entry, bool wants_headers) : entry_(entry), wants_headers_(wants_headers) {}

  std::string time;
  std::string logger;
  bool is_caddy = false;
  bool is_traefik = false;

  bool on_object_begin(Error& /*error*/) {
    keys_.emplace_back();
    return true;
  }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) {
    keys_.pop_back();
    return true;
  }
  bool on_key(Text part, std::size_t /*size*/, Error& /*error*/) {
    keys_.back() = gathered(part);
    return true;
  }
  bool on_string(Text part, std::size_t /*size*/, Error& /*error*/) { return pick(part); }
  bool on_int64(std::int64_t /*value*/, Text part, Error& /*error*/) { return pick(part); }
  bool on_uint64(std::uint64_t /*value*/, Text part, Error& /*error*/) { return pick(part); }
  bool on_double(double /*value*/, Text part, Error& /*error*/) { return pick(part); }
  static bool on_array_begin(Error& /*error*/) { return true; }
  static bool on_bool(bool /*value*/, Error& /*error*/) { return true; }
  static bool on_null(Error& /*error*/) { return true; }

 private:
  bool pick(std::string_view last_part) {
    const std::string value = gathered(last_part);
    if (keys_.size() == 1) pick_at_top(keys_[0], value);
    if (keys_.size() < 2 || keys_[0] != "request") return true;
    if (keys_.size() == 2) pick_in_request(keys_[1], value);
    if (keys_.size() == 3 && keys_[1] == "headers") add_header(keys_[2], value);
    return true;
  }

  void pick_at_top(std::string_view key, const std::string& value) {
    constexpr std::string_view header = "request_";
    is_caddy = is_caddy || key == "ts";
    is_traefik = is_traefik || key == "ClientAddr" || key == "RequestMethod" || key == "msg";
    if (key == "ts" || key == "StartUTC" || key == "StartLocal") time = value;
    if (key == "time" && time.empty()) time = value;
    if (key == "logger") logger = value;
    if (key == "ClientHost" || (key == "ClientAddr" && entry_.peer.empty())) entry_.peer = value;
    if (key == "RequestMethod") entry_.method = value;
    if (key == "RequestHost") entry_.host = value;
    if (key == "RequestPath") entry_.target = value;
    if ((key == "user_id" || key == "ClientUsername") && value != "-") entry_.user = value;
    if (key.starts_with(header)) add_header(key.substr(header.size()), value);
  }

  void pick_in_request(std::string_view key, const std::string& value) {
    const bool is_peer = key == "remote_ip" || key == "remote_addr";
    if (key == "client_ip" || (is_peer && entry_.peer.empty())) entry_.peer = value;
    if (key == "method") entry_.method = value;
    if (key == "host") entry_.host = value;
    if (key == "uri") entry_.target = value;
  }

  void add_header(std::string_view name, const std::string& value) {
    if (wants_headers_ && value != "REDACTED") entry_.headers.push_back({lower_case(name), value});
  }

  LogEntry& entry_;
  bool wants_headers_;
  std::vector<std::string> keys_;
};

}  // namespace

Result<bool> parse_json_log(std::string_view line, bool wants_headers, LogEntry& entry) {
  boost::json::parse_options options;
  options.allow_invalid_utf8 = true;
  boost::json::basic_parser<FieldPicker> parser(options, entry, wants_headers);
  JsonEvents::Error error;
  parser.write_some(false, line.data(), line.size(), error);
  const FieldPicker& found = parser.handler();
  if (!found.is_caddy && !found.is_traefik) return false;

  if (entry.target.empty() || found.time.empty()) {
    if (error) return bad_request("it is cut short or damaged before its request and time");
    return bad_request("it is JSON with no request in it, or no time");
  }
  // Caddy logs a failed request a second time, as an error.
  if (!found.logger.empty() && !found.logger.starts_with("http.log.access")) {
    return bad_request(fmt::format("it is from {}, not the access log", quote(found.logger)));
  }
  const auto time = parse_log_time(found.time);
  if (!time) return time.failure();
  entry.time = *time;
  entry.unrecorded = found.is_caddy && !error ? not_in_caddy : not_in_traefik;
  return true;
}

}  // namespace ratewell::replay
