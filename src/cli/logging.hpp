#pragma once

#include <cstdint>

#include "ratewell/options.hpp"

namespace ratewell::cli {

enum class LogFormat : std::uint8_t { text, json };

/// Writes to standard error, at a rate that cannot fill a disk.
Log make_log(LogFormat format);

}  // namespace ratewell::cli
