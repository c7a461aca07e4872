#include "cli/envoy_environment.hpp"

#include "base/environment.hpp"
#include "limiter/store_factory.hpp"
#include "ratewell/error.hpp"

namespace ratewell::cli {

envoy::Settings envoy_settings_from_environment() {
  return envoy::read_settings(&environment_variable);
}

void check_envoys_store_variables(const Flags& flags) {
  const auto store = flags.text("store");
  const bool replaces_envoys = flags.has("envoy-config") || flags.has("grpc");
  if (replaces_envoys && !store && !environment_variable("REDIS_URL").empty()) {
    throw ConfigError(
        "REDIS_URL is set, but Ratewell does not read it, and each replica would count alone; "
        "give --store redis://HOST:PORT, or --store memory if that is what you want");
  }
  if (flags.has("envoy-config") && store && !is_memory_store(*store) && !flags.has("prefix") &&
      !environment_variable("CACHE_KEY_PREFIX").empty()) {
    throw ConfigError(
        "CACHE_KEY_PREFIX is set, but Ratewell does not read it, and deployments on one Redis "
        "would share their counts; give it as --prefix");
  }
}

}  // namespace ratewell::cli
