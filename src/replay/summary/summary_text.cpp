#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "replay/formats/log_time.hpp"
#include "replay/summary/summary.hpp"

namespace ratewell::replay {
namespace {

std::string grouped(std::uint64_t number) { return fmt::to_string(fmt::group_digits(number)); }

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string share(std::uint64_t part, std::uint64_t whole) {
  if (part == 0) return "";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.1 ? " (under 0.1%)" : fmt::format(" ({:.1f}%)", percent);
}

std::string peaks_text(const LimitSummary& limit) {
  constexpr double widest_bar = 30;
  const Peaks& peaks = limit.peaks;
  const auto fullest =
      static_cast<double>(std::ranges::max(peaks.ranges, {}, &PeakRange::subjects).subjects);
  std::string text =
      fmt::format("\n  {:>20}   Subjects\n",
                  limit.quota.is_concurrent() ? "Peak use at once" : "Peak use in a period");
  for (const auto& [least, most, subjects] : peaks.ranges) {
    if (least == limit.quota.count + 1) {
      text += fmt::format("  {:-^31}\n", fmt::format(" N is {} ", grouped(limit.quota.count)));
    }
    const double bar = std::ceil(widest_bar * static_cast<double>(subjects) / fullest);
    text += fmt::format("  {:>20} {:>10}{}{}\n",
                        grouped(least) + (least == most ? "" : " to " + grouped(most)),
                        grouped(subjects), subjects > 0 ? "  " : "",
                        std::string(static_cast<std::size_t>(bar), '#'));
  }
  return text +
         fmt::format("  N = {} would have left 99% of subjects alone, {} 99.9%, and {} all{}\n",
                     grouped(peaks.for_99), grouped(peaks.for_99_9), grouped(peaks.for_all),
                     limit.quota.is_bucket() ? ", with a burst of N" : "");
}

std::string limit_text(const LimitSummary& limit) {
  std::string text = fmt::format("\n{}: {}\n", limit.name, limit.rule);
  for (const std::string& clause : limit.clauses) text += fmt::format("    {}\n", clause);
  const Outcomes& requests = limit.requests;
  if (requests.total() == 0 && limit.subjects_seen == 0) {
    if (limit.missing.empty()) return text + "  No request matched\n";
    return text + fmt::format("  Not judged: the log has no '{}' for it\n", limit.missing);
  }
  text += fmt::format("  {} matched, {} {}{}\n", counted(requests.total(), "request"),
                      grouped(requests.denied), limit.is_shadow ? "denied in shadow" : "denied",
                      share(requests.denied, requests.total()));
  if (limit.denied_for_lack > 0) {
    text += fmt::format("  {} of those for lack of '{}', under on_missing: deny\n",
                        grouped(limit.denied_for_lack), limit.lacked);
  }
  if (limit.overridden > 0) {
    text += fmt::format("  {} under an override, and so with no say in N\n",
                        counted(limit.overridden, "request"));
  }
  if (limit.not_judged > 0) {
    text += fmt::format("  {} not judged, for lack of '{}'\n", grouped(limit.not_judged),
                        limit.missing);
  }
  for (const std::string& attribute : limit.judged_without) {
    text += fmt::format("  Judged without '{}', which the log does not have\n", attribute);
  }
  text += fmt::format("  {} seen, {} affected{}{}\n", counted(limit.subjects_seen, "subject"),
                      grouped(limit.subjects_affected),
                      share(limit.subjects_affected, limit.subjects_seen),
                      limit.is_estimated ? "; figures on subjects are estimates" : "");
  if (!limit.peaks.ranges.empty()) text += peaks_text(limit);
  if (!limit.denied_most.empty())
    text += limit.is_shadow ? "\n  Denied most, in shadow\n" : "\n  Denied most\n";
  for (const auto& [subject, denied] : limit.denied_most) {
    text += fmt::format("  {:>11}  {}\n", grouped(denied), subject);
  }
  return text;
}

}  // namespace

std::string to_text(const LineCounts& lines) {
  std::string text;
  for (const auto& [format, count] : lines.formats) {
    text += lines.formats.size() == 1
                ? fmt::format("Format: {}\n", format)
                : fmt::format("Format of {}: {}\n", counted(count, "line"), format);
  }
  for (const std::string& file : lines.cut_short) {
    text += fmt::format("Warning: {} is cut short, and was read as far as it goes\n", file);
  }
  if (lines.unreadable > 0) {
    text += fmt::format("{} could not be read{}:\n", counted(lines.unreadable, "line"),
                        lines.unreadable > lines.examples.size() ? ", starting with" : "");
    for (const std::string& example : lines.examples) text += fmt::format("  {}\n", example);
  }
  if (const std::uint64_t all = lines.expectations_met + lines.expectations_missed; all > 0)
    text +=
        fmt::format("{} of {} met\n", grouped(lines.expectations_met), counted(all, "expectation"));
  if (lines.stragglers > 0) {
    text += fmt::format("{} over 10 minutes out of order, judged at the time then reached\n",
                        counted(lines.stragglers, "straggler"));
  }
  if (lines.without_forwarded_for > 0) {
    text += fmt::format("{} with no X-Forwarded-For, judged by the peer's address\n",
                        counted(lines.without_forwarded_for, "line"));
  }
  if (lines.unused_forwarded_for > 0) {
    text += fmt::format(
        "{} judged by a private address that may be a proxy's; see --forwarded-for and "
        "--trusted-proxy\n",
        counted(lines.unused_forwarded_for, "line"));
  }
  return text;
}

std::string to_text(const Summary& summary) {
  const Outcomes& requests = summary.requests;
  std::string text =
      fmt::format("{} from {} to {}, {} denied{}\n", counted(requests.total(), "request"),
                  rfc_3339(summary.from), rfc_3339(summary.to), grouped(requests.denied),
                  share(requests.denied, requests.total()));
  if (summary.shadow_denied > 0) {
    text += fmt::format("{} admitted that a shadow limit would have denied\n",
                        counted(summary.shadow_denied, "request"));
  }
  text += to_text(summary.lines);
  for (const LimitSummary& limit : summary.limits) text += limit_text(limit);
  return text;
}

}  // namespace ratewell::replay
