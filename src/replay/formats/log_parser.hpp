#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "replay/formats/known_formats.hpp"
#include "replay/formats/log_entry.hpp"
#include "replay/formats/log_time.hpp"
#include "replay/formats/wrappers.hpp"

namespace ratewell::replay {

/// Finds the format of each line of one file, and reads the line in it.
class LogParser {
 public:
  enum class Found : std::uint8_t {
    nothing,  ///< A header, or part of a line.
    entry,
    other_json,  ///< No server's, so perhaps Ratewell's own.
  };

  /// With `given`, no other format is tried. It must outlive the parser.
  LogParser(const LineFormat* given, bool wants_headers)
      : given_(given), wants_headers_(wants_headers) {}

  Result<Found> parse(std::string_view line);

  /// These three are of the last line.
  [[nodiscard]] LogEntry& entry() { return entry_; }
  [[nodiscard]] std::string_view other_json() const { return other_json_; }
  [[nodiscard]] const std::string& format_name() const { return format_name_; }

 private:
  struct W3cFormats {
    Result<LineFormat> with_spaces;
    Result<LineFormat> with_tabs;
  };

  Result<Found> parse_unwrapped(std::string_view line);
  Result<Found> parse_in(const LineFormat& format, std::string_view name, std::string_view line);
  Result<Found> parse_known_text(std::string_view line);
  Result<Found> parse_json(std::string_view line);
  Result<Found> finish(std::string_view name, const std::string& time_layout = {});

  const LineFormat* given_;
  bool wants_headers_;
  std::optional<W3cFormats> w3c_;
  Unwrapper unwrapper_;
  Fields fields_;
  JsonLine json_;
  LogTimeParser times_;
  LogEntry entry_;
  std::string_view other_json_;
  std::string format_name_;
};

}  // namespace ratewell::replay
