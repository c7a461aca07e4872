#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "model/charge.hpp"

namespace ratewell {

/// Whom a limit counts: attribute names with their values, encoded so that no two differ only in
/// where one value ends and the next starts.
class Subject {
 public:
  void add(std::string_view name, std::string_view value);
  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

  struct Part {
    std::string_view name;
    std::string_view value;
  };
  [[nodiscard]] std::vector<Part> parts() const;
  /// One with fewer bytes is never abridged.
  static constexpr std::size_t abridged_from = 120;
  /// A copy of bounded size, good only for showing.
  [[nodiscard]] Subject abridged() const;

 private:
  absl::InlinedVector<char, 56> bytes_;
};

/// Turns subjects into digests, which nobody can make collide. Thread-safe.
class Digester {
 public:
  /// For state that processes share: the same secret gives the same digests.
  explicit Digester(std::string_view secret);
  /// For state that stays in this process. A random key allows a much quicker function.
  Digester();
  /// The same, for state that this process keeps on disk with the random `salt`.
  Digester(std::span<const std::uint8_t> salt, std::string_view secret);

  Digest operator()(const Subject& subject) const;

 private:
  std::array<unsigned char, 32> key_{};
  bool is_shared_;
};

}  // namespace ratewell
