#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "replay/formats/json_log.hpp"
#include "replay/formats/line_format.hpp"

// The formats that are read with no flag. In each list, the first that fits a line counts.

namespace ratewell::replay {

struct NamedFormat {
  std::string_view name;
  LineFormat format;
};

std::span<const NamedFormat> text_formats();
/// What a collector puts around each line.
std::span<const NamedFormat> wrapper_formats();
/// Caddy's is the first.
std::span<const JsonFormat> json_formats();

}  // namespace ratewell::replay
