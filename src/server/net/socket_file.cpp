#include "server/net/socket_file.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include <boost/asio/local/stream_protocol.hpp>

namespace ratewell {
namespace {

/// 0 if there is no such file.
ino_t inode_of(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

bool is_listening(const std::string& path) {
  const boost::asio::local::stream_protocol::endpoint address(path);
  // A blocking one would wait while the listener's queue is full.
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool is_dead =
      connect(probe, address.data(), static_cast<socklen_t>(address.size())) != 0 &&
      (errno == ECONNREFUSED || errno == ENOENT);
  close(probe);
  return !is_dead;
}

void remove_stale_socket(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored) && !is_listening(path)) unlink(path.c_str());
}

SocketFile::SocketFile(std::string path) : path_(std::move(path)), inode_(inode_of(path_)) {}

SocketFile::~SocketFile() {
  if (is_in_place()) unlink(path_.c_str());
}

bool SocketFile::is_in_place() const { return inode_of(path_) == inode_; }

}  // namespace ratewell
