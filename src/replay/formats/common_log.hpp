#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "replay/formats/log_entry.hpp"

namespace ratewell::replay {

/// Reads the common and combined formats of nginx and Apache. A virtual host may come first, and
/// X-Forwarded-For last.
class CommonLogParser {
 public:
  /// Without `wants_headers`, nothing after the request is looked at.
  MaybeFailed parse(std::string_view line, bool wants_headers, LogEntry& entry);

 private:
  MaybeFailed read_time(std::string_view text, LogEntry& entry);

  std::string field_;
  /// Parsing a date costs more than all the rest of a line, so it is done once a minute.
  std::string minute_text_;
  Time minute_{};
};

}  // namespace ratewell::replay
