#include "base/query.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ratewell {
namespace {

std::string decode_form(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  if (text.find('%') == std::string_view::npos) return spaced;
  return percent_decode(spaced);
}

}  // namespace

std::optional<QueryParameter> take_parameter(std::string_view& query) {
  while (!query.empty()) {
    const std::string_view pair = take_until(query, "&");
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return {{decode_form(pair), std::nullopt}};
    return {{decode_form(pair.substr(0, equals)), decode_form(pair.substr(equals + 1))}};
  }
  return std::nullopt;
}

}  // namespace ratewell
