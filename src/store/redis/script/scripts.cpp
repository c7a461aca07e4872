#include "store/redis/script/scripts.hpp"

#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include "algorithms/state_kinds.hpp"

namespace ratewell::redis {

const ScriptSource& batch_script() {
  static const ScriptSource script = [] {
    std::string text = fmt::format("{}local KINDS = {{\n", lua_modules);
    for (const StateKind& kind : state_kinds) {
      text += fmt::format("[{}] = modules.{},\n", kind.number, kind.lua_module);
    }
    text += fmt::format("}}\n{}", batch_main);
    std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
    SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
    return ScriptSource{text, fmt::format("{:02x}", fmt::join(digest, ""))};
  }();
  return script;
}

}  // namespace ratewell::redis
