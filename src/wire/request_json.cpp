#include "wire/request_json.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/text.hpp"
#include "wire/json_events.hpp"
#include "wire/request_fields.hpp"

namespace ratewell {
namespace {

namespace json = boost::json;
using boost::system::error_code;

/// Receives the parser's events. A document tree would hide repeated keys and round large numbers.
class Handler : public JsonEvents {
 public:
  explicit Handler(const JsonDialect& dialect) : dialect_(dialect) {}

  [[nodiscard]] const MaybeFailed& failure() const { return failure_; }
  JsonRequest take() { return {std::move(fields_).take(), std::move(extras_)}; }

  bool on_object_begin(error_code& error) {
    if (depth_ > 0 && !at_attributes()) return accept(wrong_type("an object"), error);
    if (depth_++ == 1 && std::exchange(seen_attributes_, true)) {
      return accept(bad_request("'attributes' is given twice"), error);
    }
    return true;
  }
  bool on_object_end(std::size_t /*size*/, error_code& /*error*/) {
    --depth_;
    return true;
  }
  bool on_array_begin(error_code& error) { return accept(wrong_type("an array"), error); }
  bool on_bool(bool /*value*/, error_code& error) { return accept(wrong_type("a boolean"), error); }
  bool on_null(error_code& error) { return depth_ > 0 || accept(wrong_type("null"), error); }

  bool on_key(json::string_view part, std::size_t /*size*/, error_code& error) {
    key_ = gathered(part);
    return depth_ > 1 || accept(check_field_name(), error);
  }
  bool on_string(json::string_view part, std::size_t /*size*/, error_code& error) {
    return accept(on_value(gathered(part)), error);
  }
  bool on_int64(std::int64_t /*value*/, json::string_view part, error_code& error) {
    return accept(on_value(gathered(part)), error);
  }
  bool on_uint64(std::uint64_t /*value*/, json::string_view part, error_code& error) {
    return accept(on_value(gathered(part)), error);
  }
  bool on_double(double /*value*/, json::string_view part, error_code& error) {
    std::string text = gathered(part);
    // Some languages write every number as "2.0".
    if (text.ends_with(".0")) text.resize(text.size() - 2);
    if (depth_ > 1 && text.find_first_of(".eE") != std::string::npos) {
      return accept(wrong_type("a fraction"), error);
    }
    return accept(on_value(text), error);
  }

 private:
  [[nodiscard]] bool at_attributes() const { return depth_ == 1 && key_ == "attributes"; }

  [[nodiscard]] MaybeFailed check_field_name() const {
    if (at_attributes() || RequestFields::is_field(key_) ||
        std::ranges::count(dialect_.extra_fields, key_) > 0) {
      return std::nullopt;
    }
    std::vector<std::string_view> known{"attributes"};
    known.insert(known.end(), RequestFields::names.begin(), RequestFields::names.end());
    known.insert(known.end(), dialect_.extra_fields.begin(), dialect_.extra_fields.end());
    return bad_request(
        fmt::format("{} {}; {}", dialect_.unknown_field, quote(key_), suggest(key_, known)));
  }

  MaybeFailed on_value(const std::string& text) {
    if (depth_ == 0 || at_attributes()) return wrong_type("a single value");
    if (depth_ > 1) return fields_.add_attribute(key_, text);
    if (RequestFields::is_field(key_)) return fields_.set_field(key_, text);
    if (extras_.emplace(key_, text).second) return std::nullopt;
    return bad_request(fmt::format("'{}' is given twice", key_));
  }

  [[nodiscard]] Failed wrong_type(std::string_view found) const {
    if (depth_ == 0 || at_attributes()) {
      return bad_request(fmt::format("{} must be a JSON object, not {}",
                                     depth_ == 0 ? "the request" : "'attributes'", found));
    }
    return bad_request(
        fmt::format("{} must be a string or an integer, not {}", quote(key_), found));
  }

  bool accept(MaybeFailed failure, error_code& error) {
    if (failure) error = json::error::syntax;
    failure_ = std::move(failure);
    return !failure_;
  }

  JsonDialect dialect_;
  RequestFields fields_;
  decltype(JsonRequest::extras) extras_;
  MaybeFailed failure_;
  int depth_ = 0;
  bool seen_attributes_ = false;
  std::string key_;
};

}  // namespace

Result<JsonRequest> parse_request_json(std::string_view json, const JsonDialect& dialect) {
  if (json.starts_with(byte_order_mark)) json.remove_prefix(byte_order_mark.size());
  json::basic_parser<Handler> parser(json::parse_options(), dialect);
  error_code error;
  const std::size_t read = parser.write_some(false, json.data(), json.size(), error);
  if (const auto& failure = parser.handler().failure()) return *failure;
  if (!error && read < json.size()) error = json::error::extra_data;
  if (error) {
    return bad_request(fmt::format("not valid JSON near byte {}: {}", read + 1, error.message()));
  }
  return parser.handler().take();
}

}  // namespace ratewell
