#pragma once

#include <string>
#include <string_view>

#include "ratewell/request.hpp"

namespace ratewell::redis {

// Defined by the build, from the Lua files of this folder.
extern const std::string_view lua_modules;
extern const std::string_view batch_main;
extern const std::string_view single_log_main;
extern const std::string_view single_value_main;
extern const std::string_view probe_script;
extern const std::string_view heartbeat_script;
extern const std::string_view overrides_script;
extern const std::string_view bulletin_script;

struct ScriptSource {
  std::string text;
  std::string sha1;
};

// Redis runs all of a script's set-up for each call, so each joins only the modules that it needs.

/// Carries out any batch.
const ScriptSource& batch_script();
/// Carries out one job that takes from one state. The state of reservations has none.
const ScriptSource& single_script(Algorithm algorithm);

}  // namespace ratewell::redis
