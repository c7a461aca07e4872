#pragma once

#include <chrono>
#include <filesystem>

#include "ratewell/error.hpp"
#include "ratewell/options.hpp"

namespace ratewell::memory {

struct StateInUse : ConfigError {
  using ConfigError::ConfigError;
};

/// A folder that is private to the user, and that one process holds at a time.
class StateFolder {
 public:
  /// Waits up to `patience` for another process to let go, and then throws `ConfigError`. Throws
  /// `DiskError` if it cannot be made or opened.
  StateFolder(const std::filesystem::path& folder, std::chrono::milliseconds patience,
              const Log& log);
  ~StateFolder();
  StateFolder(const StateFolder&) = delete;
  StateFolder& operator=(const StateFolder&) = delete;

  /// Makes a rename in it survive a loss of power.
  void sync() const;

 private:
  int handle_ = -1;
};

}  // namespace ratewell::memory
