#pragma once

#include <string_view>

namespace ratewell::redis {

// Defined by the build, from scripts/*.lua.
extern const std::string_view batch_script;
extern const std::string_view batch_script_sha1;
extern const std::string_view probe_script;

}  // namespace ratewell::redis
