#include "algorithms/calendar.hpp"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace ratewell
