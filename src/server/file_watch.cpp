#include "server/file_watch.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace ratewell {

FileWatch::FileWatch(std::filesystem::path file)
    : file_(std::move(file)),
      last_seen_(stamp()),
      last_reported_(last_seen_),
      inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  follow_writers();
}

FileWatch::~FileWatch() { close(inotify_); }

bool FileWatch::poll() {
  const Stamp now = stamp();
  follow_writers();
  if (std::exchange(last_seen_, now) != now || being_written_) return false;
  return std::exchange(last_reported_, now) != now;
}

FileWatch::Stamp FileWatch::stamp() const {
  struct stat status{};
  if (stat(file_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

// Only this needs inotify. Changes are found by polling, which also works on network mounts.
void FileWatch::follow_writers() {
  const int watched = inotify_add_watch(inotify_, file_.c_str(), IN_MODIFY | IN_CLOSE_WRITE);
  if (watched != watched_) {
    inotify_rm_watch(inotify_, std::exchange(watched_, watched));
    being_written_ = false;
  }
  // Events for a file, unlike those for a folder, carry no name and so have a fixed size.
  for (inotify_event event{}; read(inotify_, &event, sizeof(event)) == sizeof(event);) {
    if (event.wd == watched_ || event.wd < 0) being_written_ = (event.mask & IN_MODIFY) != 0;
  }
}

}  // namespace ratewell
