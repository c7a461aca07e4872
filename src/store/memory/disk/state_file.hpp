#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "ratewell/clock.hpp"

struct sqlite3;

namespace ratewell::memory {

inline constexpr std::uint32_t disk_format_version = 1;

/// Keys the digests of subjects.
using DigestSalt = std::array<std::uint8_t, 16>;

class DiskError : public std::runtime_error {
 public:
  DiskError(const std::string& message, bool damage)
      : std::runtime_error(message), is_damage(damage) {}
  /// The file's content is at fault, and not the way to it.
  bool is_damage;
};

/// Segments in an SQLite file, which makes each save all or nothing. SQLite does not notice a
/// flipped byte, so every row has a checksum. Every method may throw `DiskError`.
class StateFile {
 public:
  struct Header {
    DigestSalt salt{};
    std::uint32_t shard_count = 0;
    Time saved_at{};
    std::uint64_t segment_count = 0;
  };

  enum class Mode : std::uint8_t { existing, create };
  StateFile(const std::filesystem::path& file, Mode mode);

  /// Throws `ConfigError` for a newer format.
  Header read_header();
  /// Oldest first. Returns how many were whole.
  std::uint64_t read_segments(
      absl::FunctionRef<void(std::uint32_t shard, std::string_view segment)> use);

  void begin();
  void append(std::uint32_t shard, std::string_view segment);
  void erase_segments_of(std::uint32_t shard);
  /// Fills in the count of segments.
  void commit(Header header);

 private:
  class Statement;
  void execute(const char* sql);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace ratewell::memory
