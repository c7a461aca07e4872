#include <fstream>
#include <random>
#include <sstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ratewell/limiter.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;
namespace fs = std::filesystem;

class StateOnDisk : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  Limiter open(std::size_t max_memory = std::size_t{1} << 20U) {
    return Limiter(
        Rules::from_yaml(R"(limits:
      - {name: log, per: key, rate: 10/hour}
      - {name: window, per: key, rate: 10/day, algorithm: sliding_window}
      - {name: day, per: key, rate: 10/day, algorithm: fixed_window, align: clock, timezone: Asia/Tokyo}
      - {name: token, per: key, rate: 7/day, burst: 10}
      - {name: leaky, per: key, rate: 7/day, burst: 10, algorithm: leaky_bucket})"),
        {.max_memory = max_memory,
         .clock = clock,
         .log = [this](LogLevel /*level*/, std::string_view line) { log.emplace_back(line); },
         .state_dir = folder});
  }

  static Request subject(int number, Amount cost = 1) {
    return {.key = fmt::format("subject-{}", number), .cost = cost};
  }

  void fill(int subjects) {
    Limiter limiter = open();
    for (int i = 0; i < subjects; ++i)
      ASSERT_TRUE(limiter.check(subject(i, 1 + (i % 10))).allowed());
  }

  [[nodiscard]] std::string content() const {
    return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
  }

  fs::path folder =
      fs::temp_directory_path() / fmt::format("ratewell-test-{}", std::random_device()());
  fs::path file = folder / "state.db";
  std::vector<std::string> log;
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);
};

TEST_F(StateOnDisk, RestartsChangeNoAnswer) {
  std::mt19937 random(1);
  std::vector<std::pair<int, int>> script(1500);
  for (auto& step : script) step = {random() % 10, random() % 30};
  const auto play = [&](bool restarts) {
    fs::remove_all(folder);
    clock->set(new_year);
    std::vector<Decision> answers;
    Limiter limiter = open();
    for (const auto& [verb, number] : script) {
      clock->advance(verb * 20s);
      if (restarts && answers.size() % 70 == 0) {
        limiter = Limiter();
        limiter = open(std::size_t{1} << (answers.size() % 210 == 0 ? 19U : 20U));
      }
      Request request = subject(number, 1 + (verb % 3));
      if (verb == 0) request.limit = "token";
      answers.push_back(verb == 0
                            ? limiter.reset(request)
                            : (limiter.*(verb == 1 ? &Limiter::refund : &Limiter::check))(request));
    }
    return answers;
  };
  EXPECT_EQ(play(true), play(false));
  EXPECT_THAT(log, testing::IsEmpty());
}

TEST_F(StateOnDisk, IsPrivateHoldsNoIdentifierAndShrinksAsItExpires) {
  fill(1000);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(content(), testing::Not(HasSubstr("subject-")));
  const auto full_size = fs::file_size(file);
  clock->advance(72h);
  (void)open();
  EXPECT_LT(fs::file_size(file), full_size / 3);
}

TEST_F(StateOnDisk, AClockThatWentBackOpensNoWindowAgain) {
  const Request whole_day{.key = "k", .cost = 10, .limit = "day"};
  ASSERT_TRUE(open().check(whole_day).allowed());
  clock->advance(24h);
  ASSERT_TRUE(open().check(subject(1)).allowed());
  clock->advance(-24h);
  Limiter limiter = open();
  EXPECT_TRUE(limiter.check(whole_day).allowed());
  clock->advance(1h);
  EXPECT_EQ(limiter.check(whole_day).retry_after(), 14h);
  EXPECT_THAT(log, Contains(HasSubstr("the clock is 86400 s behind")));
}

TEST_F(StateOnDisk, ADamagedFileGivesNobodyMoreThanAFreshStartAndIsSetAside) {
  fill(300);
  const std::string whole = content();
  std::mt19937 random(1);
  for (int trial = 0; trial < 150; ++trial) {
    std::string damaged = whole;
    // SQLite's own structures are at the start of each page.
    const auto place = [&] {
      return trial % 3 == 1 ? (random() % whole.size() / 16384 * 16384) + (random() % 110)
                            : random() % whole.size();
    };
    if (trial % 3 == 0) damaged.resize(trial == 0 ? 0 : place());
    for (int flips = trial % 3 == 0 ? 0 : 1 + (trial % 7); flips > 0; --flips) {
      char& byte = damaged[place()];
      byte = static_cast<char>(byte ^ (1 << (random() % 8)));
    }
    fs::remove_all(folder);
    fs::create_directory(folder);
    std::ofstream(file, std::ios::binary) << damaged;
    log.clear();

    Limiter limiter = open();
    bool has_lost = false;
    for (int i = 0; i < 300; ++i) {
      for (const LimitDecision& limit : limiter.peek(subject(i)).limits) {
        ASSERT_THAT(limit.remaining, testing::AnyOf(9 - (i % 10), 10)) << trial;
        has_lost = has_lost || limit.remaining == 10;
      }
    }
    if (!has_lost) continue;
    ASSERT_THAT(log, Contains(HasSubstr("set aside"))) << trial;
    EXPECT_TRUE(std::ranges::any_of(fs::directory_iterator(folder), [&](const fs::path& each) {
      return (std::ostringstream() << std::ifstream(each, std::ios::binary).rdbuf()).str() ==
             damaged;
    })) << trial;
  }
}

TEST_F(StateOnDisk, AFileThatIsCutShortKeepsWhatIsLeft) {
  fill(1000);
  fs::resize_file(file, fs::file_size(file) * 3 / 4);
  Limiter limiter = open();
  int kept = 0;
  for (int i = 0; i < 1000; ++i) {
    for (const LimitDecision& limit : limiter.peek(subject(i)).limits)
      kept += limit.remaining < 10 ? 1 : 0;
  }
  EXPECT_GT(kept, 2000);
}

class FullOnDisk : public StateOnDisk {
 protected:
  Limiter open(std::string_view rate, std::size_t kibibytes) {
    return Limiter(Rules::from_rate(rate),
                   {.max_memory = kibibytes << 10U,
                    .clock = clock,
                    .log = [](LogLevel /*level*/, std::string_view /*line*/) {},
                    .state_dir = folder});
  }

  void SetUp() override {
    Limiter limiter = open("5/hour", 256);
    while (limiter.check(subject(spent, 5)).allowed()) ++spent;
  }

  int spent = 0;
};

TEST_F(FullOnDisk, ACapTooLowForWhoIsOutOfQuotaStopsTheStartAndLosesNothing) {
  EXPECT_THAT([&] { open("5/hour", 64); },
              testing::ThrowsMessage<ConfigError>(HasSubstr("raise --max-memory")));
  Limiter limiter = open("5/hour", 256);
  for (int i = 0; i < spent; ++i) ASSERT_EQ(limiter.peek(subject(i)).limits.at(0).remaining, 0);
}

TEST_F(FullOnDisk, StateThatNoRuleReachesMakesWay) {
  Limiter limiter = open("5/minute", 256);
  for (int i = 0; i < spent / 2; ++i) {
    const Decision decision = limiter.check(subject(i, 5));
    ASSERT_TRUE(decision.allowed() && !decision.degraded) << i;
  }
}

// What users have stored must stay readable, so this file may never change.
TEST_F(StateOnDisk, Format1IsRead) {
  fs::create_directory(folder);
  fs::copy_file(RATEWELL_CASES "/disk-format-1.db", file);
  Limiter limiter = open();
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(limiter.peek(subject(i)).limits,
                testing::Each(testing::Field(&LimitDecision::remaining, 9 - i)));
  }
}

}  // namespace
}  // namespace ratewell::test
