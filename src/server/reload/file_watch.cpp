#include "server/reload/file_watch.hpp"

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
  has_writer();
}

FileWatch::~FileWatch() { close(inotify_); }

bool FileWatch::poll() {
  // A writer that never closes the file must not hold its changes back for ever.
  constexpr int most_polls_waited = 30;
  const Stamps before = std::exchange(last_seen_, stamps());
  const bool changed = before != last_seen_;
  polls_waited_ = changed ? 0 : std::min(polls_waited_ + 1, most_polls_waited);
  if ((has_writer() && polls_waited_ < most_polls_waited) || changed) return false;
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

// Only this needs inotify. ChangeTimes are found by polling, which also works on network mounts.
bool FileWatch::has_writer() {
  read_events();
  bool found = false;
  std::set<int> folders;
  for (const auto& [file, stamp] : last_seen_) {
    // The folder is watched, so that a file is covered from its creation.
    std::error_code ignored;
    const std::filesystem::path real = weakly_canonical(absolute(file, ignored), ignored);
    const int folder = inotify_add_watch(inotify_, real.parent_path().c_str(),
                                         IN_OPEN | IN_MODIFY | IN_CLOSE | IN_MOVED_TO | IN_DELETE);
    folders.insert(folder);
    const auto open = open_files_.find({folder, real.filename()});
    found = found || (open != open_files_.end() && open->second);
  }
  for (const int folder : std::exchange(folders_, folders)) {
    if (!folders_.contains(folder)) inotify_rm_watch(inotify_, folder);
  }
  std::erase_if(open_files_,
                [this](const auto& entry) { return !folders_.contains(entry.first.first); });
  return found;
}

void FileWatch::read_events() {
  alignas(inotify_event) std::array<char, 8192> events{};
  for (ssize_t size = 0; (size = ::read(inotify_, events.data(), events.size())) > 0;) {
    for (const char* at = events.data(); at < events.data() + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(at);
      at += sizeof(event) + event.len;
      note_event(event.mask, {event.wd, event.len > 0 ? event.name : ""});
    }
  }
}

void FileWatch::note_event(std::uint32_t mask, const std::pair<int, std::string>& file) {
  if ((mask & IN_Q_OVERFLOW) != 0) open_files_.clear();
  if ((mask & IN_OPEN) != 0) open_files_.try_emplace(file, false);
  const auto open = open_files_.find(file);
  // A change of the file's time alone is also a modification, but opens nothing.
  if (open == open_files_.end() || (mask & IN_OPEN) != 0) return;
  if ((mask & IN_MODIFY) != 0) {
    open->second = true;
  } else if ((mask & IN_CLOSE_NOWRITE) == 0 || !open->second) {
    open_files_.erase(open);
  }
}

}  // namespace ratewell
