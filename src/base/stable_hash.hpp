#pragma once

#include <cstdint>
#include <string_view>

// Hashes that are the same in every process and release, for what goes on disk. They are no
// defence against chosen input.

namespace ratewell {

/// FNV-1a.
constexpr std::uint64_t stable_hash(std::string_view text,
                                    std::uint64_t hash = 0xCBF29CE484222325) {
  for (const char byte : text) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001B3;
  return hash;
}

constexpr std::uint64_t stable_hash(std::uint64_t number, std::uint64_t hash) {
  hash = (hash ^ number) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32U);
}

}  // namespace ratewell
