#pragma once

#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <variant>

#include "ratewell/options.hpp"
#include "ratewell/rules.hpp"
#include "server/file_watch.hpp"

namespace ratewell {

/// Fixed rules, or a file to follow.
using RulesSource = std::variant<Rules, std::filesystem::path>;

/// The rules in force. A file is read again when it changes, on a thread of its own. Thread-safe.
class LiveRules {
 public:
  struct Status {
    Rules rules;
    std::uint64_t reloads = 0;
    std::uint64_t failed_reloads = 0;
    /// Why the file as it is now is not in force.
    std::optional<std::string> error{};
  };

  /// Throws `ConfigError`.
  LiveRules(const RulesSource& source, Log log);

  /// Starts to follow the file. `publish` gets each good version.
  void follow(std::function<void(const Rules&)> publish);
  void stop_following() { follower_ = {}; }
  /// Reads the file again, changed or not.
  void reload_now();

  [[nodiscard]] Status status() const;

 private:
  void follow_until(const std::stop_token& stop, const std::function<void(const Rules&)>& publish);
  void reload(bool forced, const std::function<void(const Rules&)>& publish);

  Log log_;
  std::filesystem::path file_;
  std::unique_ptr<FileWatch> watch_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  bool reload_asked_ = false;
  Status status_;
  /// Kept so that large rules are freed here, and not on the last event loop to drop them.
  Rules replaced_;
  std::jthread follower_;
};

}  // namespace ratewell
