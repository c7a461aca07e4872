#pragma once

#include <string>

#include "cli/admin_client.hpp"

namespace ratewell::cli {

/// Sets the overrides in a file, or on standard input for "-". Throws `ConfigError`.
void import_overrides(AdminClient client, const std::string& file);

}  // namespace ratewell::cli
