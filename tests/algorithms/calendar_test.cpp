#include "algorithms/calendar.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "rules/syntax/quota_spec.hpp"
#include "support/scenario.hpp"

namespace ratewell {
namespace {

using namespace std::chrono;

void expect_window(Alignment alignment, Time time, sys_days start, sys_days end) {
  const Window window = window_at({.alignment = alignment}, time);
  EXPECT_EQ(window.start, start);
  EXPECT_EQ(window.end, end);
}

TEST(Calendar, AWeekStartsOnMonday) {
  const sys_days monday = 2026y / December / 28;
  expect_window(Alignment::week, monday, monday, 2027y / January / 4);
  expect_window(Alignment::week, monday - 1us, 2026y / December / 21, monday);
}

TEST(Calendar, AMonthHasItsOwnLength) {
  const sys_days leap_day = 2028y / February / 29;
  expect_window(Alignment::month, leap_day + 23h, 2028y / February / 1, 2028y / March / 1);
  expect_window(Alignment::month, sys_days(2026y / December / 31), 2026y / December / 1,
                2027y / January / 1);
}

Quota monthly(std::string_view zone, std::string_view anchor) {
  const QuotaSpec spec{.rate = parse_rate("1/month").or_throw(),
                       .zone = parse_time_zone(zone).or_throw()};
  return with_anchor(make_quota(spec).or_throw(), "anchor", anchor).or_throw();
}

TEST(Calendar, AnAnchorThatTheClockSkipsOrRepeatsIsItsFirstInstant) {
  const sys_days forward = 2027y / March / 28;
  EXPECT_EQ(window_at(monthly("Europe/Paris", "2026-01-28T02:30:00+01:00"), forward).end,
            forward + 1h);
  const sys_days back = 2027y / October / 31;
  const Quota late = monthly("Europe/Paris", "2026-01-31 01:30:00+00");
  EXPECT_EQ(window_at(late, back).end, back + 30min);
  EXPECT_EQ(window_at(late, back + 1h + 15min).start, back + 30min);
}

RC_GTEST_PROP(Calendar, AnAnchoredMonthRenewsOnItsDayOrOnTheLast, ()) {
  const auto wanted =
      static_cast<unsigned>(test::pick(0, 1) == 1 ? test::pick(29, 31) : test::pick(1, 28));
  const auto* zone =
      std::array{"UTC", "America/New_York", "Australia/Lord_Howe", "America/Havana"}.at(
          test::pick(0, 3));
  const Quota quota = monthly(zone, "2026-01-" + std::to_string(100 + wanted).substr(1));
  const auto date_at = [&](Time time) {
    const absl::CivilDay local = absl::ToCivilDay(absl::FromChrono(time), quota.zone);
    return year(static_cast<int>(local.year())) / local.month() / local.day();
  };
  Time time = sys_days(2027y / January / 1) + minutes(test::pick(0, 4'000'000));
  for (int i = 0; i < 50; ++i) {
    const Window window = window_at(quota, time);
    RC_ASSERT(window.start <= time && time < window.end && (i == 0 || window.start == time));
    const year_month_day end = date_at(window.end);
    RC_ASSERT(end.day() == std::min(day(wanted), (end.year() / end.month() / last).day()));
    RC_ASSERT(date_at(window.end - 1us) != end);
    RC_ASSERT(date_at(window.start).month() + months(1) == end.month());
    time = window.end;
  }
}

}  // namespace
}  // namespace ratewell
