#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <absl/container/inlined_vector.h>

#include "store/store.hpp"

namespace ratewell {

/// Whom a limit counts: attribute names with their values, encoded so that no two differ only in
/// where one value ends and the next starts.
class Subject {
 public:
  void add(std::string_view name, std::string_view value);
  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  absl::InlinedVector<char, 96> bytes_;
};

/// Turns subjects into digests. Thread-safe.
class Digester {
 public:
  explicit Digester(std::string_view secret);
  Digest operator()(const Subject& subject) const;

 private:
  std::array<char, 32> hashed_secret_{};
};

}  // namespace ratewell
