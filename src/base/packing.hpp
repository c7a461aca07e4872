#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>

// Little-endian fields with no padding, as Lua's struct.pack and struct.unpack have them with '<'.

namespace ratewell {

static_assert(std::endian::native == std::endian::little);

template <class... Fields>
void pack(std::string& out, Fields... fields) {
  (out.append(std::bit_cast<std::array<char, sizeof(Fields)>>(fields).data(), sizeof(Fields)), ...);
}

/// Takes a field off the front of `bytes`, which must be long enough.
template <class Field>
Field unpack(std::string_view& bytes) {
  std::array<char, sizeof(Field)> raw{};
  bytes.remove_prefix(bytes.copy(raw.data(), raw.size()));
  return std::bit_cast<Field>(raw);
}

}  // namespace ratewell
