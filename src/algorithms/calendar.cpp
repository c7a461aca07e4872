#include "algorithms/calendar.hpp"

#include <absl/time/civil_time.h>

namespace ratewell {
namespace {

/// The first instant of the day, even where a clock change skips or repeats midnight.
Time start_of(absl::CivilDay day, absl::TimeZone zone) {
  return Time(Micros(absl::ToUnixMicros(absl::FromCivil(day, zone))));
}

absl::CivilDay first_day(Alignment alignment, absl::CivilDay day) {
  if (alignment == Alignment::month) return absl::CivilDay{absl::CivilMonth(day)};
  return alignment == Alignment::week ? absl::PrevWeekday(day + 1, absl::Weekday::monday) : day;
}

absl::CivilDay next_first_day(Alignment alignment, absl::CivilDay first) {
  if (alignment == Alignment::month) return absl::CivilDay{absl::CivilMonth(first) + 1};
  return first + (alignment == Alignment::week ? 7 : 1);
}

}  // namespace

Window window_at(const Quota& quota, Time time) {
  if (!quota.follows_calendar()) {
    const Time start = quota.alignment == Alignment::epoch ? round_down(time, quota.period) : time;
    return {start, start + quota.period};
  }
  const absl::Time instant = absl::FromUnixMicros(time.time_since_epoch().count());
  // A clock set back across midnight shows yesterday's date after today has begun.
  for (auto first = first_day(quota.alignment, absl::ToCivilDay(instant, quota.zone));;) {
    const absl::CivilDay next = next_first_day(quota.alignment, first);
    const Time end = start_of(next, quota.zone);
    if (time < end) return {start_of(first, quota.zone), end};
    first = next;
  }
}

}  // namespace ratewell
