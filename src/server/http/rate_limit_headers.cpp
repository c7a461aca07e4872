#include "server/http/rate_limit_headers.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>
#include <fmt/format.h>

namespace ratewell::http {
namespace {

// Clients and proxies refuse header blocks above a few KiB.
constexpr std::size_t most_listed = 12;

std::int64_t seconds(Millis duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

using Limits = absl::InlinedVector<const LimitDecision*, 4>;

/// Retry-After must not be earlier than a refusing limit's time, so there it is the wait.
std::int64_t seconds_to_renewal(const LimitDecision& limit) {
  const auto* later = std::get_if<Later>(&limit.verdict);
  return seconds(later != nullptr ? later->retry_after : limit.reset_after);
}

/// The enforced limits, or if there are more than `most`, those that hold the client back most.
Limits listed(const Decision& decision, std::size_t most) {
  Limits limits;
  for (const LimitDecision& limit : decision.limits) {
    if (!limit.shadow) limits.push_back(&limit);
  }
  if (limits.size() > most) {
    std::ranges::stable_sort(limits, {}, [](const LimitDecision* limit) {
      return std::pair(-limit->retry_after().value_or(Millis::max()), limit->remaining);
    });
    limits.resize(most);
  }
  return limits;
}

std::string legacy_headers(const LimitDecision& limit) {
  return fmt::format(
      "X-RateLimit-Limit: {}\r\nX-RateLimit-Remaining: {}\r\nX-RateLimit-Reset: {}\r\n",
      limit.limit, limit.remaining, seconds_to_renewal(limit));
}

std::string ietf_headers(const Limits& limits) {
  std::string lines;
  lines.reserve(160 * limits.size());
  const char* lead = "RateLimit-Policy: \"";
  for (const LimitDecision* limit : limits) {
    absl::StrAppend(&lines, std::exchange(lead, ", \""), limit->name, "\";q=", limit->limit,
                    ";w=", seconds(limit->window));
  }
  lead = "\r\nRateLimit: \"";
  for (const LimitDecision* limit : limits) {
    const absl::AlphaNum left(limit->remaining);
    const absl::AlphaNum time(seconds_to_renewal(*limit));
    // The draft renamed r and t to a and w, and clients read one pair or the other.
    absl::StrAppend(&lines, std::exchange(lead, ", \""), limit->name, "\";r=", left, ";t=", time,
                    ";a=", left, ";w=", time);
  }
  lines += "\r\n";
  return lines;
}

}  // namespace

std::string rate_limit_headers(const Decision& decision, HeaderStyle style) {
  const Limits limits = listed(decision, style == HeaderStyle::ietf ? most_listed : 1);
  if (limits.empty() || style == HeaderStyle::none) return {};
  return style == HeaderStyle::ietf ? ietf_headers(limits) : legacy_headers(*limits.front());
}

std::string retry_after_header(const Decision& decision) {
  const auto* later = std::get_if<Later>(&decision.verdict);
  return later != nullptr ? fmt::format("Retry-After: {}\r\n", seconds(later->retry_after)) : "";
}

}  // namespace ratewell::http
