#pragma once

#include <sys/types.h>

#include <string>

namespace ratewell {

/// Whether a process is listening on this Unix socket.
bool is_listening(const std::string& path);

/// Removes the socket that a killed server left. Anything else stays, and makes binding fail.
void remove_stale_socket(const std::string& path);

/// The file of a Unix socket that has just been bound. It goes with this object, unless another has
/// taken its place.
class SocketFile {
 public:
  explicit SocketFile(std::string path);
  ~SocketFile();
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;

  [[nodiscard]] bool is_in_place() const;

 private:
  std::string path_;
  ino_t inode_;
};

}  // namespace ratewell
