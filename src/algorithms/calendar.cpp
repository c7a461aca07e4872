#include "algorithms/calendar.hpp"

#include <chrono>

namespace ratewell {

Window window_at(const Quota& quota, Time time) {
  using namespace std::chrono;
  const sys_days today = floor<days>(time);
  switch (quota.alignment) {
    case Alignment::first_request:
      break;
    case Alignment::epoch: {
      const Time start = round_down(time, quota.period);
      return {start, start + quota.period};
    }
    case Alignment::day:
      return {today, today + days(1)};
    case Alignment::week: {
      const sys_days monday = today - (weekday(today) - Monday);
      return {monday, monday + weeks(1)};
    }
    case Alignment::month: {
      const year_month_day date(today);
      const year_month_day first = date.year() / date.month() / 1;
      return {sys_days(first), sys_days(first + months(1))};
    }
  }
  return {time, time + quota.period};
}

}  // namespace ratewell
