#include "algorithms/calendar.hpp"

#include <algorithm>

#include <absl/time/civil_time.h>

namespace ratewell {
namespace {

/// The first instant at or after it, even where a clock change skips or repeats it.
Time instant_of(absl::CivilSecond time, absl::TimeZone zone) {
  return Time(Micros(absl::ToUnixMicros(absl::FromCivil(time, zone))));
}

/// A month that is too short for the anchor renews on its last day.
Time renewal_in(absl::CivilMonth month, const Quota& quota) {
  const auto days = std::chrono::floor<std::chrono::days>(quota.anchor);
  const absl::CivilDay day =
      std::min(absl::CivilDay(month) + days.count(), absl::CivilDay(month + 1) - 1);
  return instant_of(absl::CivilSecond(day) + (quota.anchor - days).count(), quota.zone);
}

/// From a period that starts no later than `time`, on to the one that holds it. A clock set back
/// across midnight shows yesterday's date after today has begun.
template <class Period, class StartOf>
Window search(Period period, int step, Time time, const StartOf& start_of) {
  for (;; period += step) {
    const Time end = start_of(period + step);
    if (time < end) return {start_of(period), end};
  }
}

}  // namespace

Window window_at(const Quota& quota, Time time) {
  if (!quota.follows_calendar()) {
    const Time start = quota.alignment == Alignment::epoch ? round_down(time, quota.period) : time;
    return {start, start + quota.period};
  }
  const absl::Time instant = absl::FromUnixMicros(time.time_since_epoch().count());
  const absl::CivilDay today = absl::ToCivilDay(instant, quota.zone);
  if (quota.alignment == Alignment::month) {
    return search(absl::CivilMonth(today) - 1, 1, time,
                  [&](absl::CivilMonth month) { return renewal_in(month, quota); });
  }
  const auto midnight = [&](absl::CivilDay day) { return instant_of(day, quota.zone); };
  if (quota.alignment == Alignment::day) return search(today, 1, time, midnight);
  return search(absl::PrevWeekday(today + 1, absl::Weekday::monday), 7, time, midnight);
}

}  // namespace ratewell
