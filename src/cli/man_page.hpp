#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace ratewell::cli {

/// In roff, from the same descriptions as --help.
std::string man_page(std::span<const Command> commands);

}  // namespace ratewell::cli
