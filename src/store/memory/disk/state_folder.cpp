#include "store/memory/disk/state_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include <fmt/format.h>

#include "store/memory/disk/state_file.hpp"

namespace ratewell::memory {

StateFolder::StateFolder(const std::filesystem::path& folder, std::chrono::milliseconds patience,
                         const Log& log) {
  // create_directories would make them readable by all.
  int cause = 0;
  for (std::filesystem::path above; const auto& name : folder) {
    above /= name;
    if (mkdir(above.c_str(), S_IRWXU) != 0 && errno != EEXIST && cause == 0) cause = errno;
  }
  handle_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (handle_ < 0)
    throw DiskError(std::generic_category().message(cause != 0 ? cause : errno), false);

  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (bool is_first = true; flock(handle_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       is_first = false) {
    if (std::chrono::steady_clock::now() >= deadline) {
      close(handle_);
      throw StateInUse(fmt::format(
          "another process still holds the state in {}; stop it, or give this one its own folder",
          folder.string()));
    }
    if (is_first)
      log(LogLevel::info,
          fmt::format("waiting for the process that holds {} to stop", folder.string()));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

StateFolder::~StateFolder() { close(handle_); }

void StateFolder::sync() const { fsync(handle_); }

}  // namespace ratewell::memory
