#include "replay/formats/record.hpp"

#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "replay/formats/json_log.hpp"
#include "replay/formats/line_reader.hpp"
#include "replay/formats/log_time.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::replay {
namespace {

/// Reads {"time": 1798761600.25, "op": "check", "attributes": {...}, "cost": 1}.
MaybeFailed parse_own_format(std::string_view line, Record& record) {
  constexpr std::array<std::string_view, 3> extra_fields{"time", "op", "expect"};
  auto parsed = parse_request_json(
      line, {extra_fields,
             "it is not Caddy's or Traefik's JSON, and for Ratewell's it has an unknown field"});
  if (!parsed) return parsed.failure();

  const auto time_text = parsed->extras.find("time");
  if (time_text == parsed->extras.end()) return bad_request("there is no 'time'");
  const auto time = parse_time(time_text->second);
  if (!time) return time.failure();

  const std::string& name = parsed->extras.try_emplace("op", "check").first->second;
  const auto operation = parse_operation(lower_case(trim(name)));
  if (!operation) {
    return bad_request(
        fmt::format("unknown op {}; {}", quote(name), suggest(name, operation_names)));
  }
  record = {*time, *operation, std::move(parsed->request)};

  const auto expectation = parsed->extras.find("expect");
  if (expectation == parsed->extras.end()) return std::nullopt;
  if (!decides(*operation)) return bad_request("'expect' is for a check, peek or reserve");
  const auto choice = parse_choice("expect", expectation->second, {"allow", "deny"});
  if (!choice) return choice.failure();
  record.must_be_allowed = *choice == 0;
  return std::nullopt;
}

}  // namespace

MaybeFailed RecordParser::parse(std::string_view line, Record& record) {
  if (line.size() > longest_line) return bad_request("the line is above 1 MiB");
  line = trim(line);
  if (line.find('\0') != std::string_view::npos) {
    return bad_request("it has NUL bytes; save the log as UTF-8 text, plain or with gzip");
  }
  entry_.clear();
  const bool wants_headers = rules_.reads_headers() || clients_.is_forwarded_for;
  // What follows such a break would otherwise be lost in silence.
  if (line.find('\r') != std::string_view::npos) {
    return bad_request("it has a carriage return inside; lines must end in LF or CRLF");
  }
  if (line.starts_with('{')) {
    const auto is_log = parse_json_log(line, wants_headers, entry_);
    if (!is_log) return is_log.failure();
    if (!*is_log) return parse_own_format(line, record);
  } else if (auto failure = common_log_.parse(line, wants_headers, entry_)) {
    return failure;
  }
  return convert_entry(record);
}

MaybeFailed RecordParser::convert_entry(Record& record) {
  std::string forwarded;
  for (const auto& [name, value] : entry_.headers) {
    if (clients_.is_forwarded_for && name == "x-forwarded-for") forwarded += "," + value;
  }
  auto attributes = std::move(record.request.attributes);
  attributes.clear();
  record = {entry_.time,
            Operation::check,
            {std::move(attributes)},
            entry_.unrecorded,
            clients_.is_forwarded_for && forwarded.empty()};

  if (forwarded.empty() && entry_.peer.find(',') != std::string::npos) forwarded = entry_.peer;
  const auto found = find_client(forwarded, clients_.trusted_proxies);
  if (!found) return found.failure();
  if (const std::optional<ForwardedClient>& client = *found) {
    entry_.peer = client->address.text();
  } else if (!IpAddress::parse(entry_.peer)) {
    return bad_request(fmt::format(
        "the client {} is not an IP address; log addresses, with nothing else before them",
        quote(entry_.peer)));
  }
  return add_attributes(
      {entry_.peer, entry_.method, entry_.host, entry_.target, entry_.headers, entry_.user}, rules_,
      record.request);
}

}  // namespace ratewell::replay
