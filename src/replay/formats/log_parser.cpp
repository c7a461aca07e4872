#include "replay/formats/log_parser.hpp"

#include <ranges>

#include <fmt/format.h>

#include "base/text.hpp"
#include "replay/formats/given_format.hpp"
#include "replay/formats/line_reader.hpp"

namespace ratewell::replay {

Result<LogParser::Found> LogParser::parse(std::string_view line) {
  const std::span<const Layer> layers = unwrapper_.unwrap(line);
  if (layers.empty() || layers.back().line.empty()) return Found::nothing;
  if (layers.back().line.size() > longest_line) return bad_request("the line is above 1 MiB");
  // What looks like a wrapper may be the start of the format itself.
  MaybeFailed innermost;
  for (std::size_t depth = layers.size(); depth-- > 0;) {
    auto found = parse_unwrapped(layers[depth].line);
    if (found) {
      for (; depth > 0; --depth) format_name_.append(", in ").append(layers[depth].wrapper);
      if (*found != Found::other_json || !innermost) return found;
    } else if (!innermost) {
      innermost = found.failure();
    }
  }
  return innermost.value_or(Failed{});
}

Result<LogParser::Found> LogParser::parse_unwrapped(std::string_view line) {
  constexpr std::string_view w3c_header = "#Fields:";
  if (line.starts_with(w3c_header)) {
    line.remove_prefix(w3c_header.size());
    w3c_ = {parse_w3c_fields(line, ' '), parse_w3c_fields(line, '\t')};
    return Found::nothing;
  }
  if (line.starts_with('#')) return Found::nothing;
  if (given_ != nullptr) return parse_in(*given_, "--format", line);
  if (line.starts_with('{')) return parse_json(line);
  if (!w3c_) return parse_known_text(line);
  const Result<LineFormat>& format =
      line.find('\t') == std::string_view::npos ? w3c_->with_spaces : w3c_->with_tabs;
  if (!format) return bad_request("the #Fields line will not do: " + format.failure().message);
  return parse_in(*format, "W3C", line);
}

Result<LogParser::Found> LogParser::parse_in(const LineFormat& format, std::string_view name,
                                             std::string_view line) {
  const auto mismatch = format.read(line, fields_);
  if (!mismatch) return finish(name, format.time_layout());
  return bad_request(fmt::format(
      "it does not fit {} at {}, which meets {}",
      given_ != nullptr ? "--format" : "the #Fields line",
      mismatch->variable != nullptr ? "$" + printable(mismatch->variable->name) : "its start",
      quote(mismatch->rest)));
}

Result<LogParser::Found> LogParser::parse_known_text(std::string_view line) {
  bool is_cut_in_request = false;
  for (const auto& [name, format] : text_formats()) {
    if (const auto mismatch = format.read(line, fields_)) {
      is_cut_in_request = is_cut_in_request || (mismatch->variable != nullptr &&
                                                mismatch->variable->role == Role::request_line &&
                                                line.ends_with(mismatch->rest));
      continue;
    }
    if (const auto json = fields_[Role::json]) {
      json_.read(*json);
      json_.add_fields(json_formats().front(), fields_);
    }
    return finish(name);
  }
  if (is_cut_in_request) return bad_request("it is cut short within its request");
  return bad_request(
      "it is in no format that Ratewell knows; give the server's own line, as in "
      R"(--format '$remote_addr [$time_local] "$request"')");
}

Result<LogParser::Found> LogParser::parse_json(std::string_view line) {
  json_.read(line);
  for (const JsonFormat& format : json_formats()) {
    if (!json_.is_in(format)) continue;
    fields_.clear();
    json_.add_fields(format, fields_);
    const bool has_request =
        fields_[Role::request_line] || fields_[Role::target] || fields_[Role::path];
    if (!json_.is_whole() && !(has_request && fields_[Role::time])) {
      return bad_request("it is cut short or damaged before its request and time");
    }
    if (!fields_[Role::time])
      return bad_request(
          "it is JSON with no time under a usual name; give its own line with --format");
    return finish(format.name);
  }
  if (json_.find("msg")) return bad_request("it is JSON with no request in it");
  other_json_ = line;
  format_name_ = "Ratewell's JSON Lines";
  return Found::other_json;
}

Result<LogParser::Found> LogParser::finish(std::string_view name, const std::string& time_layout) {
  // Caddy logs a failed request a second time, as an error.
  if (const auto& logger = fields_[Role::logger];
      logger && !logger->starts_with("http.log.access")) {
    return bad_request(fmt::format("it is from {}, not the access log", quote(*logger)));
  }
  const auto& whole_time = fields_[Role::time];
  const auto time =
      whole_time ? times_.parse(*whole_time) : parse_time_as(time_layout, fields_.time_parts);
  if (!time) return time.failure();
  entry_.time = *time;
  if (auto failure = fill_entry(fields_, wants_headers_, entry_)) return *failure;
  format_name_ = name;
  return Found::entry;
}

}  // namespace ratewell::replay
