#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "ratewell/options.hpp"
#include "server/reload/file_watch.hpp"
#include "server/reload/rule_book.hpp"

namespace ratewell {

/// The rules in force. Files are read again when they change, on a thread of its own. Thread-safe.
class LiveRules {
 public:
  using Publisher = std::function<void(const std::shared_ptr<const RuleBook>&)>;

  struct Status {
    std::shared_ptr<const RuleBook> rules;
    std::uint64_t reloads = 0;
    std::uint64_t failed_reloads = 0;
    /// Why the file as it is now is not in force.
    std::optional<std::string> error{};
  };

  /// Throws `ConfigError`.
  LiveRules(RuleSources sources, Log log);

  /// Starts to follow the file. `publish` gets each good version.
  void follow(Publisher publish);
  void stop_following() { follower_ = {}; }
  /// Reads the file again, changed or not.
  void reload_now();

  [[nodiscard]] Status status() const;

 private:
  void follow_until(const std::stop_token& stop, const Publisher& publish);
  void reload(bool forced, const Publisher& publish);
  void warn_of(const RuleBook& rules) const;

  Log log_;
  RuleSources sources_;
  std::unique_ptr<FileWatch> watch_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  bool reload_asked_ = false;
  Status status_;
  /// Kept so that large rules are freed here, and not on the last event loop to drop them.
  std::shared_ptr<const RuleBook> replaced_;
  std::jthread follower_;
};

}  // namespace ratewell
