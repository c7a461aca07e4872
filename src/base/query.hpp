#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ratewell {

/// One NAME=VALUE of a URL's query, decoded.
struct QueryParameter {
  std::string name;
  /// Nothing if there is no '='.
  std::optional<std::string> value;
};

/// Takes the next parameter off the front of `query`. Nothing at its end.
std::optional<QueryParameter> take_parameter(std::string_view& query);

}  // namespace ratewell
