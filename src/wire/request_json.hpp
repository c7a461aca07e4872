#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "ratewell/request.hpp"

namespace ratewell {

struct JsonRequest {
  Request request;
  /// The text of each of the caller's extra fields that was present.
  std::map<std::string, std::string, std::less<>> extras;
};

/// For a format that is a request with more in it.
struct JsonDialect {
  std::span<const std::string_view> extra_fields{};
  /// Starts the message about an unknown field.
  std::string_view unknown_field = "unknown field";
};

/// Reads {"attributes": {...}, "cost": 1}. An unknown or repeated field is an error.
Result<JsonRequest> parse_request_json(std::string_view json, const JsonDialect& dialect = {});

}  // namespace ratewell
