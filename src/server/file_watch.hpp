#pragma once

#include <cstdint>
#include <filesystem>
#include <tuple>

namespace ratewell {

/// Tells when a file has changed and settled: rewritten, renamed over or swapped by a link.
class FileWatch {
 public:
  /// Takes the file as it is now for unchanged.
  explicit FileWatch(std::filesystem::path file);
  ~FileWatch();
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;

  /// Call it at intervals. True once for each change, when a whole interval has seen no further one
  /// and no writer is in the middle of it: the first half of a rules file may be a valid one.
  bool poll();
  /// Whether the file is still as the last `poll` found it.
  [[nodiscard]] bool is_unchanged() const { return stamp() == last_seen_; }

 private:
  /// Device, inode, size and the time of the last change. Zeros if there is no regular file.
  using Stamp = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

  [[nodiscard]] Stamp stamp() const;
  void follow_writers();

  std::filesystem::path file_;
  Stamp last_seen_;
  Stamp last_reported_;
  int inotify_;
  int watched_ = -1;
  bool being_written_ = false;
};

}  // namespace ratewell
