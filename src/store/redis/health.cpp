#include "store/redis/health.hpp"

#include <fmt/format.h>

namespace ratewell::redis {

void Health::report_down(const std::string& server, const std::string& problem) {
  const std::scoped_lock lock(mutex_);
  Outage& outage = outages_[server];
  if (outage.connections++ > 0) return;
  outage.problem = problem;
  log_(LogLevel::warning, problem);
}

void Health::report_up(const std::string& server) {
  const std::scoped_lock lock(mutex_);
  if (--outages_[server].connections > 0) return;
  outages_.erase(server);
  log_(LogLevel::info, fmt::format("Redis at {} is usable again", server));
}

std::optional<std::string> Health::problem() const {
  const std::scoped_lock lock(mutex_);
  if (outages_.empty()) return std::nullopt;
  return outages_.begin()->second.problem;
}

}  // namespace ratewell::redis
