#pragma once

#include "cli/flags.hpp"
#include "rules/envoy/settings.hpp"

// What a deployment of envoyproxy/ratelimit leaves in the environment. Each may throw
// `ConfigError`.

namespace ratewell::cli {

envoy::Settings envoy_settings_from_environment();

/// Refuses a variable that says where counts are kept, unless the flag that replaces it is given.
void check_envoys_store_variables(const Flags& flags);

}  // namespace ratewell::cli
