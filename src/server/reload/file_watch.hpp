#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace ratewell {

/// Tells when some files have changed and settled: rewritten, renamed over, swapped by a link,
/// added or removed.
class FileWatch {
 public:
  using Lister = std::function<std::vector<std::filesystem::path>()>;

  /// Takes the files as they are now for unchanged.
  explicit FileWatch(Lister list_files);
  ~FileWatch();
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;

  /// Call it at intervals. True once for each change, when a whole interval has seen no further one
  /// and no writer is in the middle of it: the first half of a rules file may be a valid one.
  bool poll();
  /// Whether the files are still as the last `poll` found them.
  [[nodiscard]] bool is_unchanged() const { return stamps() == last_seen_; }

 private:
  /// Device, inode, size and the time of the last change. Zeros if it is no regular file.
  using Stamps = std::map<std::filesystem::path, std::array<std::int64_t, 5>>;

  [[nodiscard]] Stamps stamps() const;
  bool has_writer();
  void read_events();
  void note_event(std::uint32_t mask, const std::pair<int, std::string>& file);

  Lister list_files_;
  Stamps last_seen_;
  Stamps last_reported_;
  int inotify_;
  /// inotify's numbers for the files' folders.
  std::set<int> folders_;
  /// The files in those folders that are open, and whether they have been written to since.
  std::map<std::pair<int, std::string>, bool> open_files_;
  int polls_waited_ = 0;
};

}  // namespace ratewell
