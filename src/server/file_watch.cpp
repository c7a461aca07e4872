#include "server/file_watch.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace ratewell {

FileWatch::FileWatch(Lister list_files)
    : list_files_(std::move(list_files)),
      last_seen_(stamps()),
      last_reported_(last_seen_),
      inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  follow_writers();
}

FileWatch::~FileWatch() { close(inotify_); }

bool FileWatch::poll() {
  const Stamps before = std::exchange(last_seen_, stamps());
  follow_writers();
  const bool has_writer =
      std::ranges::any_of(being_written_, [](const auto& file) { return file.second; });
  if (before != last_seen_ || has_writer) return false;
  return std::exchange(last_reported_, last_seen_) != last_seen_;
}

FileWatch::Stamps FileWatch::stamps() const {
  Stamps all;
  for (const std::filesystem::path& file : list_files_()) {
    auto& stamp = all[file];
    struct stat status{};
    if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    stamp = {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino),
             status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }
  return all;
}

// Only this needs inotify. Changes are found by polling, which also works on network mounts.
void FileWatch::follow_writers() {
  std::map<int, bool> watched;
  for (const auto& [file, stamp] : last_seen_) {
    const int number = inotify_add_watch(inotify_, file.c_str(), IN_MODIFY | IN_CLOSE_WRITE);
    if (number >= 0) watched[number] = being_written_[number];
  }
  for (const auto& [number, ignored] : std::exchange(being_written_, watched)) {
    if (!watched.contains(number)) inotify_rm_watch(inotify_, number);
  }
  // Events for a file, unlike those for a folder, carry no name and so have a fixed size.
  for (inotify_event event{}; read(inotify_, &event, sizeof(event)) == sizeof(event);) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) being_written_.clear();
    if (watched.contains(event.wd)) being_written_[event.wd] = (event.mask & IN_MODIFY) != 0;
  }
}

}  // namespace ratewell
