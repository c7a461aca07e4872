#include "wire/json_fields.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell {

JsonFields::JsonFields(const boost::json::value& object, std::string_view what,
                       std::initializer_list<std::string_view> known)
    : object_(object.if_object()) {
  if (object_ == nullptr) {
    refuse(fmt::format("{} must be a JSON object", what));
    return;
  }
  for (const auto& field : *object_) {
    const std::string_view name = field.key();
    if (std::ranges::count(known, name) == 0)
      refuse(fmt::format("unknown field {}; {}", quote(name), suggest(name, known)));
  }
}

const boost::json::value* JsonFields::find(std::string_view name) const {
  const auto* value = object_ != nullptr ? object_->if_contains(name) : nullptr;
  return value == nullptr || value->is_null() ? nullptr : value;
}

std::string JsonFields::text(std::string_view name) {
  const auto* value = find(name);
  return value != nullptr ? take(scalar_text(*value, name)) : "";
}

std::optional<std::int64_t> JsonFields::number(std::string_view name, std::int64_t least,
                                               std::int64_t most) {
  if (find(name) == nullptr) return std::nullopt;
  return take(parse_whole(name, text(name), least, most));
}

void JsonFields::refuse(std::string why) {
  if (!failure_) failure_ = bad_request(std::move(why));
}

const boost::json::value& field_in(const boost::json::value& object, std::string_view name) {
  static const boost::json::value absent;
  const auto* value = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return value != nullptr ? *value : absent;
}

std::string text_in(const boost::json::value& object, std::string_view name) {
  const boost::json::value& value = field_in(object, name);
  return value.is_string() || value.is_int64() || value.is_uint64() ? *scalar_text(value, name)
                                                                    : "";
}

std::int64_t number_in(const boost::json::value& object, std::string_view name) {
  boost::system::error_code error;
  return std::clamp<std::int64_t>(field_in(object, name).to_number<std::int64_t>(error), 0,
                                  std::int64_t{1} << 50U);
}

const boost::json::object& object_in(const boost::json::value& object, std::string_view name) {
  static const boost::json::object empty;
  const auto* found = field_in(object, name).if_object();
  return found != nullptr ? *found : empty;
}

const boost::json::array& array_in(const boost::json::value& object, std::string_view name) {
  static const boost::json::array empty;
  const auto* found = field_in(object, name).if_array();
  return found != nullptr ? *found : empty;
}

Result<boost::json::value> parse_json(std::string_view text) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  boost::json::stream_parser parser;
  boost::system::error_code error;
  const std::size_t read = parser.write(text, error);
  if (!error) parser.finish(error);
  if (error)
    return bad_request(fmt::format("not valid JSON near byte {}: {}", read + 1, error.message()));
  return parser.release();
}

Result<std::string> scalar_text(const boost::json::value& value, std::string_view name) {
  if (const auto* text = value.if_string()) return std::string(*text);
  if (value.is_int64() || value.is_uint64()) return boost::json::serialize(value);
  return bad_request(fmt::format("{} must be a string or an integer", quote(name)));
}

}  // namespace ratewell
