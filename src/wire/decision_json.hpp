#pragma once

#include <string>
#include <string_view>

#include "ratewell/decision.hpp"

namespace ratewell {

/// One line of JSON, for a decision that did not fail.
std::string to_json(const Decision& decision);
void append_json(std::string& json, const Decision& decision);

/// Text as a JSON string, with its quotes.
std::string json_string(std::string_view text);

}  // namespace ratewell
