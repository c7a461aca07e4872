#include <map>
#include <random>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/heavy_hitters.hpp"
#include "replay/summary/subject_sample.hpp"
#include "replay/summary/traffic.hpp"

namespace ratewell::replay {
namespace {

RC_GTEST_PROP(HeavyHitters, HoldsEveryHeavyKeyAndNeverOvercounts, ()) {
  const auto capacity = *rc::gen::inRange<std::size_t>(1, 8);
  const auto stream =
      *rc::gen::container<std::vector<std::uint64_t>>(rc::gen::inRange<std::uint64_t>(0, 12));
  HeavyHitters<int> frequent(capacity);
  std::map<std::uint64_t, std::uint64_t> uncounted;
  for (const std::uint64_t key : stream) {
    frequent.add(key, [] { return 0; });
    ++uncounted[key];
  }
  RC_ASSERT(frequent.entries().size() <= capacity);
  for (const auto& entry : frequent.entries()) uncounted[entry.key] -= entry.count;
  for (const auto& [key, missed] : uncounted) {
    RC_ASSERT(missed <= (frequent.is_exact() ? 0 : stream.size() / (capacity + 1)));
  }
}

TEST(SubjectSample, EstimatesWhatItCannotHold) {
  SubjectSample sample(5000);
  for (const Amount value : {7, 3}) {
    std::mt19937_64 hashes(1);
    for (int i = 0; i < 100'000; ++i) sample.add(hashes(), value);
  }
  EXPECT_NEAR(static_cast<double>(sample.subjects()), 100'000, 5000);
  EXPECT_LE(sample.sorted_values().size(), 5000);
  EXPECT_EQ(sample.sorted_values().front(), 7);
}

RC_GTEST_PROP(Traffic, KeepsEveryOutcomeInItsStep, ()) {
  Traffic whole;
  Traffic part;
  std::vector<Time> denials;
  Time now{std::chrono::seconds(1'798'761'617)};
  for (const int power : *rc::gen::container<std::vector<int>>(rc::gen::inRange(15, 45))) {
    now += Micros(std::int64_t{1} << power);
    add_outcome(whole, now, power % 2 == 0);
    if (power % 2 != 0) add_outcome(part, denials.emplace_back(now), false);
  }
  RC_ASSERT(whole.steps.size() <= 240U);
  std::vector<std::uint64_t> expected(whole.steps.size());
  for (const Time time : denials) ++expected.at((time - whole.start) / whole.step);
  const Traffic aligned = on_steps_of(whole, part);
  for (std::size_t i = 0; i < aligned.steps.size(); ++i) {
    RC_ASSERT(whole.steps.at(i).denied == expected.at(i));
    RC_ASSERT(aligned.steps[i].denied == expected.at(i));
  }
}

}  // namespace
}  // namespace ratewell::replay
