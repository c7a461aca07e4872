#pragma once

#include <cstdio>
#include <string_view>

#include "cli/command.hpp"
#include "ratewell/limiter.hpp"

// What the commands that make one request of a shared store have in common. These throw
// `ConfigError`.

namespace ratewell::cli {

/// Splits NAME=VALUE.
std::pair<std::string_view, std::string_view> split_attribute(std::string_view word);

Request request_from(const Flags& flags, Operation operation);
Limiter one_shot_limiter(const Flags& flags, const Request& request);
/// Throws unless some limit or override has judged the request.
void expect_judged(const Decision& decision);

void print_for_people(std::FILE* out, std::string_view when_done, const Decision& decision);

}  // namespace ratewell::cli
