#include "replay/formats/record.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "replay/formats/line_reader.hpp"
#include "replay/formats/log_time.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::replay {
namespace {

/// Reads {"time": 1798761600.25, "op": "check", "attributes": {...}, "cost": 1}.
MaybeFailed parse_own_format(std::string_view line, Record& record) {
  constexpr std::array<std::string_view, 3> extra_fields{"time", "op", "expect"};
  auto parsed = parse_request_json(line, {extra_fields,
                                          "it is no server's usual JSON, so it needs --format; for "
                                          "Ratewell's own it has an unknown field"});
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

bool Record::may_hide(std::string_view attribute) const {
  return !coverage.has(attribute) &&
         std::ranges::count(request.attributes, attribute, &Attribute::name) == 0;
}

Result<std::optional<LineNotes>> RecordParser::parse(std::string_view line, Record& record) {
  if (line.size() > longest_line) return bad_request("the line is above 1 MiB");
  line = trim(line);
  if (line.find('\0') != std::string_view::npos) {
    return bad_request("it has NUL bytes; save the log as UTF-8 text, plain or with gzip");
  }
  // What follows such a break would otherwise be lost in silence.
  if (line.find('\r') != std::string_view::npos) {
    return bad_request("it has a carriage return inside; lines must end in LF or CRLF");
  }
  const auto found = log_.parse(line);
  if (!found) return found.failure();
  if (*found == LogParser::Found::nothing) return {std::nullopt};

  LineNotes notes{log_.format_name()};
  if (*found == LogParser::Found::other_json) {
    if (auto failure = parse_own_format(log_.other_json(), record)) return *failure;
    return {notes};
  }
  if (auto failure = choose_client(log_.entry(), notes)) return *failure;
  if (auto failure = convert(log_.entry(), record)) return *failure;
  return {notes};
}

/// Leaves it in `entry.peer`.
MaybeFailed RecordParser::choose_client(LogEntry& entry, LineNotes& notes) const {
  if (options_.uses_forwarded_for && entry.is_forwarded_for_in_doubt) {
    return bad_request(
        "it ends in an address with a port, which may be a backend's and not X-Forwarded-For; say "
        "which with --format");
  }
  std::string_view list;
  if (options_.uses_forwarded_for || entry.peer.empty()) list = entry.forwarded_for;
  notes.lacks_forwarded_for = options_.uses_forwarded_for && list.empty();
  if (list.empty() && entry.peer.find(',') != std::string::npos) list = entry.peer;

  const auto found = find_client(list, options_.trusted_proxies);
  if (!found) return found.failure();
  if (const std::optional<ForwardedClient>& client = *found) {
    entry.peer = client->address.text();
    notes.ignores_forwarded_for = client->has_entries_before && client->address.is_private();
    return std::nullopt;
  }
  if (entry.peer.empty()) {
    return bad_request(
        "it has neither the peer's address nor X-Forwarded-For; if another field has the client, "
        "say which with --format");
  }
  const auto peer = IpAddress::parse(entry.peer);
  if (!peer) {
    return bad_request(fmt::format(
        "the client {} is not an IP address; log addresses, or say where they are with --format",
        quote(entry.peer)));
  }
  notes.ignores_forwarded_for = !entry.forwarded_for.empty() && peer->is_private();
  return std::nullopt;
}

MaybeFailed RecordParser::convert(const LogEntry& entry, Record& record) const {
  auto attributes = std::move(record.request.attributes);
  attributes.clear();
  record = {entry.time, Operation::check, {std::move(attributes)}, entry.coverage};
  auto failure = add_attributes(
      {entry.peer, entry.method, entry.host, entry.target, entry.headers, entry.user}, rules_,
      record.request);
  // An empty path would pass for "/".
  if (!entry.coverage.path)
    std::erase_if(record.request.attributes,
                  [](const Attribute& each) { return each.name == "path"; });
  return failure;
}

}  // namespace ratewell::replay
