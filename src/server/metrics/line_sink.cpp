#include "server/metrics/line_sink.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell {
namespace {

constexpr std::size_t most_buffered = std::size_t{4} << 20U;
constexpr int interval_ms = 100;

int open_for_appending(const std::string& file) {
  if (file == "-") return dup(STDOUT_FILENO);
  // Or a pipe with no reader would hold up the start.
  return open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
}

bool ends_in_mid_line(const std::string& file) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return false;
  char last = '\n';
  std::ifstream(file).seekg(-1, std::ios::end).get(last);
  return last != '\n';
}

std::string why_unwritable(const std::string& file) {
  const int error = errno;
  return fmt::format("cannot write the decision log {}: {}", quote(file),
                     std::generic_category().message(error));
}

}  // namespace

LineSink::LineSink(std::string file, Notices& notices, std::atomic<std::uint64_t>& dropped)
    : file_(std::move(file)),
      notices_(notices),
      dropped_(dropped),
      descriptor_(open_for_appending(file_)) {
  if (descriptor_ < 0) throw ConfigError(why_unwritable(file_));
  // Or else the first line would join one that a full disk or a crash cut short.
  if (file_ != "-" && ends_in_mid_line(file_)) unwritten_ = "\n";
  writer_.emplace(std::chrono::milliseconds(interval_ms), [this] { flush(); });
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory throws
LineSink::~LineSink() {
  writer_.reset();
  flush();
  close(descriptor_);
}

void LineSink::add(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (added_.size() + line.size() > most_buffered) {
    ++dropped_;
    return;
  }
  added_ += line;
}

void LineSink::follow_rotation() {
  struct stat named{};
  struct stat held{};
  const bool is_same = stat(file_.c_str(), &named) == 0 && fstat(descriptor_, &held) == 0 &&
                       named.st_ino == held.st_ino && named.st_dev == held.st_dev;
  if (file_ == "-" || is_same) return;
  const int fresh = open_for_appending(file_);
  if (fresh < 0) return notices_.warn(why_unwritable(file_));
  close(std::exchange(descriptor_, fresh));
}

void LineSink::flush() {
  if (const std::scoped_lock lock(mutex_); unwritten_.size() < most_buffered)
    unwritten_ += std::exchange(added_, {});
  if (unwritten_.empty()) return;
  follow_rotation();

  std::string_view rest = unwritten_;
  // Whole lines, and no more than a pipe that is ready takes without blocking.
  for (pollfd ready{descriptor_, POLLOUT, 0}; !rest.empty() && poll(&ready, 1, interval_ms) > 0;) {
    const std::size_t last_break = rest.rfind('\n', PIPE_BUF - 1);
    const std::size_t size = last_break != std::string_view::npos ? last_break + 1 : PIPE_BUF;
    const ssize_t written = write(descriptor_, rest.data(), std::min(size, rest.size()));
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (written < 0) {
      notices_.warn(why_unwritable(file_));
      dropped_ += std::ranges::count(std::exchange(rest, {}), '\n');
    } else {
      rest.remove_prefix(written);
    }
  }
  unwritten_.erase(0, unwritten_.size() - rest.size());
}

}  // namespace ratewell
