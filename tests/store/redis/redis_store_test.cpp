#include <cmath>
#include <string>

#include <gmock/gmock.h>

#include "base/packing.hpp"
#include "ratewell/limiter.hpp"
#include "store/redis/routing/slots.hpp"
#include "store/redis/script/batch.hpp"
#include "store/redis/script/keys.hpp"
#include "store/redis/script/state_format.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;

std::string key_of(const Ask& asked) { return redis::key_of("ratewell:", asked.charges[0]); }

/// On Redis's own clock.
class RedisStoreTest : public testing::TestWithParam<Algorithm> {
 protected:
  static Ask check_of(std::uint32_t subject) {
    return ask(check, quota(GetParam(), "1000/366d"), 1, subject);
  }

  void expect_error_for_that_job_alone() {
    const std::string key = key_of(check_of(0));
    const std::string before = server.call({"DUMP", key}).text;
    Ask both = check_of(3);
    both.charges.push_back(check_of(0).charges[0]);
    Ask forget = check_of(0);
    forget.operation = reset;

    const auto answers = store.run_together({check_of(1), check_of(0), both, forget, check_of(2)});
    EXPECT_TRUE(answers[0].accepted && answers[4].accepted);
    for (const Answer& answer : {answers[1], answers[2], answers[3]}) {
      EXPECT_EQ(answer.failure.value_or(Failed{}).cause, Cause::foreign_state);
      EXPECT_THAT(answer.failure.value_or(Failed{}).message, HasSubstr(key));
    }
    EXPECT_EQ(server.call({"DUMP", key}).text, before);
    EXPECT_EQ(server.call({"EXISTS", key_of(check_of(3))}).integer, 0);
    server.call({"FLUSHALL"});
  }

  RedisServer& server = shared_redis();
  StoreUnderTest store{options_for(StoreKind::redis)};
};

INSTANTIATE_TEST_SUITE_P(Redis, RedisStoreTest, testing::ValuesIn(all_algorithms));

TEST_P(RedisStoreTest, AnotherProgramsValueFailsOnlyItsOwnJobAndIsLeftAlone) {
  const std::string key = key_of(check_of(0));
  for (const std::string_view text : {"", "17", "twenty-eight bytes of text.."}) {
    server.call({"SET", key, text});
    expect_error_for_that_job_alone();
  }
  server.call({"LPUSH", key, "item"});
  expect_error_for_that_job_alone();
  server.call({"ZADD", key, "1", "member"});
  expect_error_for_that_job_alone();
}

TEST_P(RedisStoreTest, ANewerOrDamagedFormatFailsOnlyItsOwnJob) {
  const std::string key = key_of(check_of(0));
  const std::uint16_t tag = redis::tag_of(GetParam());
  for (const auto& [stored_tag, number] : {std::pair(tag + 0x1000, 1.0), {tag, NAN}, {tag, -1}}) {
    std::string marker;
    std::string numbers;
    pack(marker, static_cast<std::uint16_t>(stored_tag));
    pack(numbers, number, number, number);
    if (GetParam() == Algorithm::sliding_log) {
      server.call({"ZADD", key, "0", marker, "1", numbers});
    } else {
      server.call({"SET", key, marker + numbers + "00"});
    }
    expect_error_for_that_job_alone();
  }
}

TEST_P(RedisStoreTest, AConnectionCutAtAnyByteLeavesNoKeyWithoutExpiry) {
  AskedJob job(check_of(0));
  store.run(check_of(1));
  const redis::Settings settings{.location = {}, .prefix = "ratewell:"};
  const std::string command =
      redis::Batch({&job}, settings).command(redis::Batch::Script::by_digest);

  for (std::size_t cut = 1; cut <= command.size(); ++cut) {
    const RedisClient client(server.port());
    client.send(std::string_view(command).substr(0, cut));
    client.hang_up();
    const auto time_to_live = server.call({"PTTL", key_of(check_of(0))}).integer;
    ASSERT_TRUE(cut < command.size() ? time_to_live == -2 : time_to_live > 0) << cut;
  }
}

TEST_P(RedisStoreTest, AKeyOutlivesItsStateByLittle) {
  const auto ttl_slack = quota(GetParam(), "1/s").is_bucket() ? 10min : 0min;
  const Micros state_lasts = store.run(check_of(0)).readings[0].reset_after;
  const Millis key_lasts(server.call({"PTTL", key_of(check_of(0))}).integer);
  const Micros state_left =
      store.run(ask(peek, quota(GetParam(), "1000/366d"))).readings[0].reset_after;
  EXPECT_THAT(key_lasts, AllOf(Gt(state_left), Le(state_lasts + ttl_slack + 1200ms)));
}

TEST_P(RedisStoreTest, StateWithNothingUsedIsNotKept) {
  const Quota rate = quota(GetParam(), "5/366d");
  store.run_together({ask(check, rate, 1, 1), ask(check, rate, 1, 2)});
  store.run_together({ask(refund, rate, 1, 1), ask(reset, rate, 1, 2), ask(peek, rate, 1, 3),
                      ask(check, rate, 0, 4), ask(check, rate, 6, 5), ask(refund, rate, 1, 6)});
  EXPECT_THAT(server.keys(), testing::IsEmpty());
}

TEST_P(RedisStoreTest, JobsForOneKeyShareOneCallAndOneWrite) {
  store.run(check_of(1));
  server.call({"CONFIG", "RESETSTAT"});
  EXPECT_EQ(store.admit(200, quota(GetParam(), "150/366d")), 150);
  EXPECT_EQ(server.calls_of("evalsha"), 1);
  EXPECT_EQ(server.calls_of("set") + server.calls_of("setrange") + server.calls_of("zadd"), 1);
}

TEST_P(RedisStoreTest, AFlushedScriptIsSentAgainAndChargesOnce) {
  store.run(check_of(0));
  server.call({"SCRIPT", "FLUSH"});
  EXPECT_EQ(store.run(check_of(0)).readings[0].remaining, 998);
}

TEST(RedisStore, TheScriptRefusesAnUnknownKindOfState) {
  AskedJob job(ask(check, quota(Algorithm::sliding_log, "5/hour")));
  const redis::Settings settings{.location = {}, .prefix = "ratewell:"};
  std::string command = redis::Batch({&job, &job}, settings).command(redis::Batch::Script::in_full);
  command.at(command.rfind("\x04\x01\x01\xFE\x14")) = 9;

  shared_redis().call({"FLUSHALL"});
  RedisClient client(shared_redis().port());
  client.send(command);
  EXPECT_THAT(client.receive().text, HasSubstr("unknown kind"));
  EXPECT_THAT(shared_redis().keys(), testing::IsEmpty());
}

TEST(RedisStore, AnExpiryUnderASecondRoundsUp) {
  StoreUnderTest store(options_for(StoreKind::redis));
  const Ask asked = ask(check, quota(Algorithm::token_bucket, "3/s", 1));
  RedisClient monitor(shared_redis().port());
  monitor.call({"MONITOR"});
  ASSERT_TRUE(store.run(asked).accepted);
  std::string seen;
  while (seen.find(R"(lua] "SET")") == std::string::npos) seen = monitor.receive().text;
  EXPECT_THAT(seen, testing::EndsWith(R"("EX" "1")"));
}

TEST(RedisStore, ABucketsExpiryIsRenewedBeforeItsStateOutgrowsIt) {
  StoreUnderTest store(options_for(StoreKind::redis));
  const Quota bucket = quota(Algorithm::token_bucket, "100/hour");
  for (int step = 0; step < 100; ++step) {
    store.run_together({ask(charge, bucket, 1 + (step % 3)), ask(refund, bucket, step % 2)});
    const Millis key_lasts(shared_redis().call({"PTTL", key_of(ask(peek, bucket))}).integer);
    ASSERT_GT(key_lasts, store.run(ask(peek, bucket)).readings[0].reset_after) << step;
  }
}

TEST(RedisStore, TheFirstBurstFindsItsScriptThere) {
  shared_redis().call({"SCRIPT", "FLUSH"});
  StoreUnderTest store(StoreKind::redis);
  store.admit(1, quota(Algorithm::token_bucket, "1/s"));
  shared_redis().call({"CONFIG", "RESETSTAT"});
  EXPECT_EQ(store.admit(9, quota(Algorithm::token_bucket, "5/hour")), 5);
  EXPECT_THAT(shared_redis().call({"INFO", "errorstats"}).text,
              testing::Not(HasSubstr("NOSCRIPT")));
}

TEST(RedisStore, ABatchIsCapped) {
  StoreUnderTest store(StoreKind::redis);
  store.admit(1, quota(Algorithm::token_bucket, "1/s"));
  shared_redis().call({"CONFIG", "RESETSTAT"});
  EXPECT_EQ(store.admit(1000, quota(Algorithm::token_bucket, "900/hour")), 900);
  EXPECT_EQ(shared_redis().calls_of("evalsha"), 4);
}

// What users have stored must stay readable, so these bytes may only change with the version.
TEST(RedisStore, TheStoredFormatIsAsDocumented) {
  Limiter limiter(Rules::from_yaml("limits: [{name: api, per: user, rate: 3/hour, burst: 5}, "
                                   "{name: login, per: user, rate: 5/m}]"),
                  options_for(StoreKind::redis, std::make_shared<ManualClock>(new_year)));
  ASSERT_TRUE(limiter.check({.attributes = {{"user", "alice"}}, .cost = 2}).allowed());

  std::string bucket = "\xFE\x11";
  pack(bucket, 1'798'764'000'000'000.0, 0.0, 3.0, std::uint16_t{60'000});
  EXPECT_EQ(shared_redis().call({"GET", "ratewell:1:api:t3600s:{ZHZw_ye4ms2tOEGIJh5QYA}"}).text,
            bucket);

  std::string entry;
  pack(entry, 1'798'761'660'000'000.0, 0.0, 2.0);
  const auto log =
      shared_redis().call({"ZRANGE", "ratewell:1:login:l60s:{ZHZw_ye4ms2tOEGIJh5QYA}", "0", "-1"});
  ASSERT_EQ(log.items.size(), 2);
  EXPECT_EQ(log.items[0].text, "\xFE\x14");
  EXPECT_EQ(log.items[1].text, entry);
}

TEST(RedisUrl, GivesAddressCredentialsAndDatabase) {
  const auto location = redis::parse_url("redis://app:p@ss/w%25rd@[::1]:7000/3").or_throw();
  EXPECT_EQ(location.addresses.at(0).text(), "[::1]:7000");
  EXPECT_EQ(location.credentials.user, "app");
  EXPECT_EQ(location.credentials.password, "p@ss/w%rd");
  EXPECT_EQ(location.database, 3);
  EXPECT_EQ(redis::parse_url("redis://cache/")->addresses.at(0).text(), "cache:6379");
}

TEST(RedisUrl, NamesSentinelsSocketsAndTls) {
  const auto sentinel = redis::parse_url("rediss+sentinel://:pw@a,b:5000/main/2").or_throw();
  EXPECT_THAT(sentinel.addresses, testing::ElementsAre(HostPort{"a", 26379}, HostPort{"b", 5000}));
  EXPECT_EQ(sentinel.primary_name, "main");
  EXPECT_EQ(sentinel.database, 2);
  EXPECT_TRUE(sentinel.tls);
  const auto socket = redis::parse_url("unix:///run/a@b.sock?db=4").or_throw();
  EXPECT_EQ(socket.addresses.at(0).text(), "/run/a@b.sock");
  EXPECT_EQ(socket.database, 4);
}

TEST(RedisSlots, AreTheClustersOwn) {
  EXPECT_EQ(redis::slot_of("123456789"), 0x31C3);
  const HostPort sender{"10.0.0.1", 7000};
  const auto target = [&](const char* text) {
    return redis::parse_redirect({.text = text}, sender).value_or(HostPort{}).text();
  };
  EXPECT_EQ(target("MOVED 12 :7001"), "10.0.0.1:7001");
  EXPECT_EQ(target("ASK 12 fd00::2:7002"), "[fd00::2]:7002");
  EXPECT_EQ(target("MOVED 12 /tmp/x:7002"), ":0");
}

TEST(RedisUrl, ABadOneIsRefusedWithoutRepeatingIt) {
  for (const std::string_view url :
       {"http://:hunter2@host", "hunter2", "redis://:hunter2", "redis://:hunter2@host:99999",
        "redis://host/hunter2", "unix:///socket?password=hunter2"}) {
    const auto location = redis::parse_url(url);
    ASSERT_FALSE(location) << url;
    EXPECT_THAT(location.failure().message, testing::Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace ratewell::test
