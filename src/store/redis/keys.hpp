#pragma once

#include <string>
#include <string_view>

#include "store/store.hpp"

namespace ratewell::redis {

/// The version of key names and of what they hold.
inline constexpr int format_version = 1;

std::string hash_tag_of(const Digest& subject);

/// Such as "ratewell:1:login:l60s:{3q2-7wAAAAAAAAAAAAAAAA}".
std::string key_of(std::string_view prefix, const Charge& charge);

}  // namespace ratewell::redis
