#pragma once

#include <string_view>

#include "base/result.hpp"
#include "replay/formats/line_format.hpp"

// The formats that a user or a log's header spells out.

namespace ratewell::replay {

/// Reads nginx's log_format or Apache's LogFormat: the whole directive, or only its text.
Result<LineFormat> parse_server_format(std::string_view text);

/// Reads the names after "#Fields:" in a W3C log, for lines with `separator` between the values.
Result<LineFormat> parse_w3c_fields(std::string_view names, char separator);

}  // namespace ratewell::replay
