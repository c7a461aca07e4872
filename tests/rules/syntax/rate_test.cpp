#include "rules/syntax/rate.hpp"

#include <string>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "support/scenario.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono;

TEST(Rate, IsReadAsPeopleTypeIt) {
  const std::vector<std::pair<std::string, Rate>> cases{
      {"5/s", {5, 1s}},
      {"5/sec", {5, 1s}},
      {"10r/s", {10, 1s}},
      {"100 per 10 minutes", {100, 10min}},
      {"100 requests per hour", {100, 1h}},
      {"1_000/1h", {1000, 1h}},
      {"3/500ms", {3, 500ms}},
      {"7/2 days", {7, days(2)}},
      {"1/week", {1, days(7)}},
      {"9/month", {9, days(30), true}},
      {"9/30d", {9, days(30), false}},
      {"5/M", {5, 1min}},
      {"  5  /  MINUTE\t", {5, 1min}},
      {"5\xC2\xA0Per\xC2\xA0Minute", {5, 1min}},
      {"0/m", {0, 1min}},
      {"1000000000000/366d", {max_amount, max_period}},
  };
  for (const auto& [text, rate] : cases) EXPECT_EQ(parse_rate(text).or_throw(), rate) << text;
}

TEST(Rate, AMistakeIsToldWhatToWrite) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0.5/s", "write 1/2s"},
      {"0,25/minute", "write 1/4m"},
      {"2.5/s", "write 5/2s"},
      {"1,000/s", "write 1000/s"},
      {"1.000/s", "write 1000/s"},
      {"1 000 000/day", "write 1000000/day"},
      {"100/dya", "did you mean 'day'?"},
      {"5/1.5s", "1500ms"},
      {"5", "a count and a period"},
      {"", "a count and a period"},
      {"5/", "needs a unit"},
      {"5/60", "needs a unit"},
      {"/s", "whole number"},
      {"-5/s", "whole number"},
      {"5k/s", "plain digits"},
      {"5/0s", "1 ms to 366 days"},
      {"5/367d", "1 ms to 366 days"},
      {"5/99999999999999999999999d", "1 ms to 366 days"},
      {"5/year", "365d"},
      {"5/3 months", "90d"},
      {"1000000000001/s", "largest count"},
      {"99999999999999999999999/s", "largest count"},
  };
  for (const auto& [text, advice] : cases) {
    const auto rate = parse_rate(text);
    ASSERT_FALSE(rate) << text;
    EXPECT_THAT(rate.failure().message, testing::HasSubstr(advice));
  }
}

RC_GTEST_PROP(Rate, AnyTextIsInRangeOrRefused, ()) {
  const std::array<std::string, 16> pieces{"0", "5", "000", "999999", "_", ".",  ",", " ",
                                           "-", "/", "per", "r",      "s", "ms", "d", "month"};
  for (int attempt = 0; attempt < 50; ++attempt) {
    std::string text;
    for (const char* after : {"/", ""}) {
      for (auto left = pick(0, 3); left > 0; --left) text += pieces.at(pick(0, pieces.size() - 1));
      text += after;
    }
    const auto rate = parse_rate(text + pieces.at(pick(12, 15)));
    if (!rate) continue;
    RC_ASSERT(rate->count >= 0 && rate->count <= max_amount);
    RC_ASSERT(rate->period >= 1ms && rate->period <= max_period);
  }
}

}  // namespace
}  // namespace ratewell::test
