#include "store/redis/health.hpp"

#include <utility>

#include <fmt/format.h>

namespace ratewell::redis {

void Health::report_down(const void* reporter, const std::string& server, const Fault& fault) {
  const std::scoped_lock lock(mutex_);
  Outage& outage = outages_[server];
  // An outage that turns out to need an operator is news again.
  const bool is_news =
      outage.reporters.empty() || (fault.is_misconfiguration && !outage.needs_operator);
  if (is_news) log_(LogLevel::warning, fault.message);
  outage.reporters.insert(reporter);
  outage.needs_operator = outage.needs_operator || fault.is_misconfiguration;
  outage.problem = fault.message;
}

void Health::report_up(const void* reporter, const std::string& server, std::string_view how) {
  const std::scoped_lock lock(mutex_);
  const auto outage = outages_.find(server);
  if (outage == outages_.end()) return;
  outage->second.reporters.erase(reporter);
  if (!outage->second.reporters.empty()) return;
  outages_.erase(outage);
  log_(LogLevel::info, fmt::format("{} {}", server, how));
}

void Health::set_warning(const std::string& topic, const std::optional<std::string>& warning) {
  const std::scoped_lock lock(mutex_);
  if (!warning) {
    const auto over = warnings_.extract(topic);
    if (over) log_(LogLevel::info, "no longer so: " + over.mapped());
  } else if (std::exchange(warnings_[topic], *warning) != *warning) {
    log_(LogLevel::warning, *warning);
  }
}

void Health::report_layout(const std::string& layout) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(layout_, layout) != layout) log_(LogLevel::info, layout);
}

std::vector<std::string> Health::problems() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  all.reserve(outages_.size());
  for (const auto& [server, outage] : outages_) all.push_back(outage.problem);
  return all;
}

std::vector<std::string> Health::warnings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  all.reserve(warnings_.size());
  for (const auto& [topic, warning] : warnings_) all.push_back(warning);
  return all;
}

}  // namespace ratewell::redis
