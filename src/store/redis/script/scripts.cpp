#include "store/redis/script/scripts.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include "algorithms/state_kinds.hpp"
#include "base/text.hpp"

namespace ratewell::redis {
namespace {

/// With no names, it has them all.
std::string table_of_modules(std::initializer_list<std::string_view> names = {}) {
  std::string text = "local modules = {\n";
  for (std::string_view rest = lua_modules; !rest.empty();) {
    const std::string_view module = take_until(rest, "--\n");
    if (names.size() == 0 || std::ranges::count(names, module.substr(0, module.find(' '))) > 0)
      text += module;
  }
  return text + "}\n";
}

ScriptSource source_of(const std::string& text) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return {text, fmt::format("{:02x}", fmt::join(digest, ""))};
}

ScriptSource single_script_for(const StateKind& kind) {
  if (kind.storage == Storage::reservations) return {};
  if (kind.storage == Storage::sorted_set)
    return source_of(table_of_modules({"clock", kind.lua_module}).append(single_log_main));
  return source_of(fmt::format("{}local KIND = modules.{}\n{}",
                               table_of_modules({"clock", "values", "mul_div", kind.lua_module}),
                               kind.lua_module, single_value_main));
}

}  // namespace

const ScriptSource& batch_script() {
  static const ScriptSource script = [] {
    std::string text = table_of_modules() + "local KINDS = {\n";
    for (const StateKind& kind : state_kinds)
      text += fmt::format("[{}] = '{}',\n", kind.number, kind.lua_module);
    return source_of(fmt::format("{}}}\n{}", text, batch_main));
  }();
  return script;
}

const ScriptSource& single_script(Algorithm algorithm) {
  static const auto scripts = [] {
    std::array<ScriptSource, state_kinds.size()> all;
    std::ranges::transform(state_kinds, all.begin(), single_script_for);
    return all;
  }();
  return scripts.at(static_cast<std::size_t>(algorithm));
}

}  // namespace ratewell::redis
