#pragma once

#include <cstddef>
#include <string_view>

#include <absl/container/inlined_vector.h>

#include "base/result.hpp"

namespace ratewell::resp {

inline constexpr std::size_t max_command_bytes = std::size_t{64} * 1024;

/// A command's name and arguments. They point into the input.
using Words = absl::InlinedVector<std::string_view, 6>;

/// Takes one command off the front of `input`: an array of strings, or a line of words. False if
/// it has not all arrived. After a failure, the stream cannot be read any further.
Result<bool> take_command(std::string_view& input, Words& words);

}  // namespace ratewell::resp
