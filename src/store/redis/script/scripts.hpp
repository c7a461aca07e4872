#pragma once

#include <string>
#include <string_view>

namespace ratewell::redis {

// Defined by the build, from the Lua files of this folder.
extern const std::string_view lua_modules;
extern const std::string_view batch_main;
extern const std::string_view probe_script;
extern const std::string_view heartbeat_script;

struct ScriptSource {
  std::string text;
  std::string sha1;
};

/// The modules, the table of kinds and batch.lua, joined.
const ScriptSource& batch_script();

}  // namespace ratewell::redis
