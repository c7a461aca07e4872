#include "server/http/rate_limit_headers.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>

#include "base/text.hpp"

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
    // A block with no end has no time to tell, and 0 would read as "now".
    if (!limit.shadow && (limit.reason != Reason::blocked || limit.retry_after()))
      limits.push_back(&limit);
  }
  if (limits.size() > most) {
    std::ranges::stable_sort(limits, {}, [](const LimitDecision* limit) {
      return std::pair(-limit->retry_after().value_or(Millis::max()), limit->remaining);
    });
    limits.resize(most);
  }
  return limits;
}

void add_legacy_fields(const LimitDecision& limit, StartField start) {
  absl::StrAppend(&start("X-RateLimit-Limit"), limit.limit);
  absl::StrAppend(&start("X-RateLimit-Remaining"), limit.remaining);
  absl::StrAppend(&start("X-RateLimit-Reset"), seconds_to_renewal(limit));
}

void add_ietf_fields(const Limits& limits, StartField start) {
  std::string& policy = start("RateLimit-Policy");
  const char* lead = "\"";
  for (const LimitDecision* limit : limits) {
    absl::StrAppend(&policy, std::exchange(lead, ", \""), limit->name, "\";q=", limit->limit);
    limit->concurrent ? absl::StrAppend(&policy, R"(;qu="concurrent-requests")")
                      : absl::StrAppend(&policy, ";w=", seconds(limit->window));
  }
  std::string& standing = start("RateLimit");
  lead = "\"";
  for (const LimitDecision* limit : limits) {
    const absl::AlphaNum left(limit->remaining);
    const absl::AlphaNum time(seconds_to_renewal(*limit));
    // The draft renamed r and t to a and w, and clients read one pair or the other.
    absl::StrAppend(&standing, std::exchange(lead, ", \""), limit->name, "\";r=", left, ";t=", time,
                    ";a=", left, ";w=", time);
  }
}

}  // namespace

void add_rate_limit_fields(const Decision& decision, HeaderStyle style, StartField start) {
  const Limits limits = listed(decision, style == HeaderStyle::ietf ? most_listed : 1);
  if (limits.empty() || style == HeaderStyle::none) return;
  style == HeaderStyle::ietf ? add_ietf_fields(limits, start)
                             : add_legacy_fields(*limits.front(), start);
}

void add_retry_after_field(const Decision& decision, StartField start) {
  if (const auto* later = std::get_if<Later>(&decision.verdict)) {
    absl::StrAppend(&start("Retry-After"), seconds(later->retry_after));
  }
}

void write_rate_limit_headers(std::string& lines, const Decision& decision, HeaderStyle style,
                              bool with_retry_after) {
  lines.clear();
  lines.reserve(160 * std::min(decision.limits.size(), most_listed));
  const auto start_line = [&](std::string_view name) -> std::string& {
    absl::StrAppend(&lines, lines.empty() ? "" : "\r\n", for_abseil(name), ": ");
    return lines;
  };
  add_rate_limit_fields(decision, style, start_line);
  if (with_retry_after) add_retry_after_field(decision, start_line);
  if (!lines.empty()) lines += "\r\n";
}

}  // namespace ratewell::http
