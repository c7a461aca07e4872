#include "server/reload/live_rules.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "ratewell/error.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

LiveRules::LiveRules(RuleSources sources, Log log)
    : log_(std::move(log)), sources_(std::move(sources)) {
  // Watched before they are read, so that no change falls in between.
  if (sources_.file || sources_.envoy_folder) {
    watch_ = std::make_unique<FileWatch>([this] { return sources_.files(); });
  }
  status_.rules = sources_.load();
  warn_of(*status_.rules);
}

void LiveRules::follow(Publisher publish) {
  if (!watch_) return;
  follower_ = std::jthread([this, publish = std::move(publish)](const std::stop_token& stop) {
    follow_until(stop, publish);
  });
}

void LiveRules::reload_now() {
  if (!watch_) return log_(LogLevel::info, "there is no rules file to reload");
  const std::scoped_lock lock(mutex_);
  reload_asked_ = true;
  woken_.notify_one();
}

LiveRules::Status LiveRules::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void LiveRules::follow_until(const std::stop_token& stop, const Publisher& publish) {
  constexpr std::chrono::milliseconds poll_interval(300);
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, poll_interval, [this] { return reload_asked_; });
    const bool forced = std::exchange(reload_asked_, false);
    lock.unlock();
    if (watch_->poll() || forced) reload(forced, publish);
  }
}

void LiveRules::reload(bool forced, const Publisher& publish) {
  std::shared_ptr<const RuleBook> fresh;
  std::optional<std::string> error;
  try {
    fresh = sources_.load();
  } catch (const ConfigError& refusal) {
    error = printable(refusal.what());
  }
  // A writer came while we read. Its change is reported in its turn.
  if (!forced && !watch_->is_unchanged()) return;

  if (!error) {
    publish(fresh);
    replaced_ = status().rules;
  }
  {
    const std::scoped_lock lock(mutex_);
    status_.error = error;
    ++(error ? status_.failed_reloads : status_.reloads);
    if (!error) status_.rules = fresh;
  }
  if (error) return log_(LogLevel::warning, "keeping the old rules: " + *error);
  log_(LogLevel::info, fmt::format("reloaded the rules: {} in force", fresh->limit_count()));
  warn_of(*fresh);
}

void LiveRules::warn_of(const RuleBook& rules) const {
  if (const auto warning = rules.native.parsed()->warning()) log_(LogLevel::warning, *warning);
  if (const auto warning = rules.envoy.warning()) log_(LogLevel::warning, *warning);
}

}  // namespace ratewell
