#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/periodic_thread.hpp"
#include "server/metrics/notices.hpp"

namespace ratewell {

/// Appends lines to a file from a thread of its own, so that nobody waits for a slow disk or
/// reader. What does not fit in its buffer, or cannot be written, is dropped and counted.
/// Thread-safe.
class LineSink {
 public:
  /// "-" is standard output. Throws `ConfigError` if the file cannot be opened.
  LineSink(std::string file, Notices& notices, std::atomic<std::uint64_t>& dropped);
  LineSink(const LineSink&) = delete;
  LineSink& operator=(const LineSink&) = delete;
  ~LineSink();

  /// It has its line break.
  void add(std::string_view line);

 private:
  void follow_rotation();
  void flush();

  std::string file_;
  Notices& notices_;
  std::atomic<std::uint64_t>& dropped_;
  int descriptor_;
  std::mutex mutex_;
  std::string added_;
  /// Taken from `added_`, by the thread alone.
  std::string unwritten_;
  std::optional<PeriodicThread> writer_;
};

}  // namespace ratewell
