#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include "store/store.hpp"

namespace ratewell {

/// Whom a limit counts: attribute names with their values, encoded so that no two differ only in
/// where one value ends and the next starts.
class Subject {
 public:
  void add(std::string_view name, std::string_view value);
  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  fmt::basic_memory_buffer<char, 96> bytes_;
};

/// Turns subjects into digests, which nobody can make collide. Thread-safe.
class Digester {
 public:
  /// For state that processes share: the same secret gives the same digests.
  explicit Digester(std::string_view secret);
  /// For state that stays in this process. A random key allows a much quicker function.
  Digester();

  Digest operator()(const Subject& subject) const;

 private:
  std::array<unsigned char, 32> key_{};
  bool is_shared_;
};

}  // namespace ratewell
