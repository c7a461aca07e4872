#pragma once

#include <string_view>

#include "base/result.hpp"
#include "replay/formats/log_entry.hpp"

namespace ratewell::replay {

/// Reads a line of Caddy's or Traefik's JSON log, as far as it goes. False if it is neither's.
Result<bool> parse_json_log(std::string_view line, bool wants_headers, LogEntry& entry);

}  // namespace ratewell::replay
