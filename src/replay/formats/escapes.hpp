#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ratewell::replay {

/// How a log writes the bytes that would break its format.
enum class Escapes : std::uint8_t {
  none,
  backslash,  ///< \xHH, \" and \n, and JSON's \u00HH.
  hash,       ///< HAProxy's #HH.
  percent,    ///< CloudFront's %HH, on top of a URL's own.
  plus,       ///< IIS's + for a space, in headers.
};

void append_unescaped(std::string& out, std::string_view text, Escapes escapes);

}  // namespace ratewell::replay
