#pragma once

#include <cstdint>

#include "ratewell/options.hpp"
#include "server/server_options.hpp"

namespace ratewell::cli {

enum class LogFormat : std::uint8_t { text, json };

/// Writes to standard error, at a rate that cannot fill a disk.
Log make_log(LogFormat format);

/// The same, with no line dropped.
Audit make_audit(LogFormat format);

}  // namespace ratewell::cli
