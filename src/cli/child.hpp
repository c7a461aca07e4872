#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace ratewell::cli {

/// A command that waits to be started. Make it before any thread or connection, so that it inherits
/// none. It is told to stop if this process dies.
class Child {
 public:
  /// Throws `std::system_error`.
  explicit Child(const std::vector<std::string>& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// From now on, the signals that this process is sent go to the command.
  void start();
  /// Its status as a shell would give it, once it has ended.
  std::optional<int> wait_for(std::chrono::seconds longest);

 private:
  pid_t pid_ = -1;
  /// A byte on it starts the command, and its end without one cancels that.
  int gate_ = -1;
};

}  // namespace ratewell::cli
