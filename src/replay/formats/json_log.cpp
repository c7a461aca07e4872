#include "replay/formats/json_log.hpp"

#include <algorithm>
#include <cstdint>

#include "wire/json_events.hpp"

namespace ratewell::replay {
namespace {

/// Works from the parser's events, so that a line that is cut short gives the values that it has.
class Flattener : public JsonEvents {
 public:
  explicit Flattener(std::vector<std::pair<std::string, std::string>>& values) : values_(values) {}

  bool on_object_begin(Error& /*error*/) {
    if (!starts_.empty()) path_ += '.';
    starts_.push_back(path_.size());
    return true;
  }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) {
    path_.resize(std::max<std::size_t>(starts_.back(), 1) - 1);
    starts_.pop_back();
    return true;
  }
  bool on_key(Text part, std::size_t /*size*/, Error& /*error*/) {
    path_.replace(starts_.back(), std::string::npos, gathered(part));
    return true;
  }
  bool on_string(Text part, std::size_t /*size*/, Error& /*error*/) { return keep(part); }
  bool on_int64(std::int64_t /*value*/, Text part, Error& /*error*/) { return keep(part); }
  bool on_uint64(std::uint64_t /*value*/, Text part, Error& /*error*/) { return keep(part); }
  bool on_double(double /*value*/, Text part, Error& /*error*/) { return keep(part); }
  bool on_null(Error& /*error*/) { return keep(""); }
  static bool on_array_begin(Error& /*error*/) { return true; }
  static bool on_bool(bool /*value*/, Error& /*error*/) { return true; }

 private:
  bool keep(std::string_view last_part) {
    // Each value has a copy of its path, and no attribute's name is as long as this.
    constexpr std::size_t longest_path = 160;
    std::string value = gathered(last_part);
    if (path_.size() <= longest_path) values_.emplace_back(path_, std::move(value));
    return true;
  }

  std::vector<std::pair<std::string, std::string>>& values_;
  std::string path_;
  /// Where in the path each open object's key starts.
  std::vector<std::size_t> starts_;
};

}  // namespace

void JsonLine::read(std::string_view line) {
  values_.clear();
  boost::json::parse_options options;
  options.allow_invalid_utf8 = true;
  boost::json::basic_parser<Flattener> parser(options, values_);
  JsonEvents::Error error;
  parser.write_some(false, line.data(), line.size(), error);
  is_whole_ = !error;
}

std::optional<std::string_view> JsonLine::find(std::string_view path) const {
  const auto found =
      std::ranges::find_if(values_, [&](const auto& each) { return each.first == path; });
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

bool JsonLine::is_in(const JsonFormat& format) const {
  return std::ranges::any_of(format.marks,
                             [this](std::string_view key) { return find(key).has_value(); });
}

void JsonLine::add_fields(const JsonFormat& format, Fields& fields) const {
  fields.has_every_header = format.has_every_header && is_whole_;
  fields.has_underscores_for_dashes = format.header_prefix == "http_";
  for (const auto& [path, variable] : format.keys) {
    if (const auto value = find(path)) fields.add(variable.role, *value, variable.detail);
  }
  if (format.header_prefix.empty()) return;
  for (const auto& [path, value] : values_) {
    if (path.starts_with(format.header_prefix) && value != "REDACTED") {
      fields.add(Role::header, value, std::string_view(path).substr(format.header_prefix.size()));
    }
  }
}

}  // namespace ratewell::replay
