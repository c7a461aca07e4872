#include "server/http/rate_limit_headers.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <fmt/compile.h>
#include <fmt/format.h>

namespace ratewell::http {
namespace {

// Clients and proxies refuse header blocks above a few KiB.
constexpr std::size_t most_listed = 12;

std::int64_t seconds(Millis duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

/// All the limits, or if there are too many, those nearest to refusing.
absl::InlinedVector<const LimitDecision*, 4> listed(const Decision& decision) {
  absl::InlinedVector<const LimitDecision*, 4> limits;
  for (const LimitDecision& limit : decision.limits) limits.push_back(&limit);
  if (limits.size() > most_listed) {
    std::ranges::stable_sort(limits, {}, [](const LimitDecision* limit) {
      return std::pair(limit->allowed(), limit->remaining);
    });
    limits.resize(most_listed);
  }
  return limits;
}

}  // namespace

std::string rate_limit_headers(const Decision& decision) {
  if (decision.limits.empty()) return {};
  const auto limits = listed(decision);
  fmt::memory_buffer lines;
  std::string_view lead = "RateLimit-Policy: ";
  for (const LimitDecision* limit : limits) {
    fmt::format_to(fmt::appender(lines), FMT_COMPILE(R"({}"{}";q={};w={})"),
                   std::exchange(lead, ", "), limit->name, limit->limit, seconds(limit->window));
  }
  lead = "\r\nRateLimit: ";
  for (const LimitDecision* limit : limits) {
    // Retry-After must not be earlier than a refusing limit's time, so there it is the wait.
    const auto* later = std::get_if<Later>(&limit->verdict);
    const std::int64_t time = seconds(later != nullptr ? later->retry_after : limit->reset_after);
    // The draft renamed r and t to a and w, and clients read one pair or the other.
    fmt::format_to(fmt::appender(lines), FMT_COMPILE(R"({}"{}";r={};t={};a={};w={})"),
                   std::exchange(lead, ", "), limit->name, limit->remaining, time, limit->remaining,
                   time);
  }
  lines.append(std::string_view("\r\n"));
  return fmt::to_string(lines);
}

std::string retry_after_header(const Decision& decision) {
  const auto* later = std::get_if<Later>(&decision.verdict);
  return later != nullptr ? fmt::format("Retry-After: {}\r\n", seconds(later->retry_after)) : "";
}

}  // namespace ratewell::http
