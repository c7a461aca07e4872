// What users have stored must stay readable. cases/redis-format-1.txt holds the keys and bytes that
// commit 3dba1b2 wrote for these requests, so neither that file nor these requests may change.

#include <algorithm>
#include <fstream>
#include <sstream>

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <boost/asio/ip/tcp.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "server/server.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view format_1_rules = R"(limits:
  - {name: log, per: user, rate: 10/hour}
  - {name: rounded-log, per: [user, ip], rate: 5000/hour}
  - {name: window, per: user, rate: 10/hour, algorithm: sliding_window}
  - {name: fixed, per: user, rate: 10/7200500ms, algorithm: fixed_window}
  - {name: epoch, per: user, rate: 10/2h, algorithm: fixed_window, align: clock}
  - {name: day, per: user, rate: 10/day, algorithm: fixed_window, align: clock, timezone: Asia/Tokyo}
  - {name: week, per: user, rate: 10/week, algorithm: fixed_window, align: clock}
  - {name: month, per: user, rate: 10/month, ignore_case: true}
  - {name: token, per: ip, rate: 7/day, burst: 10}
  - {name: leaky, rate: 7/day, burst: 10, algorithm: leaky_bucket})";

class StoredFormat1 : public testing::Test {
 protected:
  /// Uses `cost` of every kind of limit, and returns what each has left.
  std::vector<std::int64_t> use_everything(int cost) {
    std::vector<std::int64_t> left;
    for (const char* query : {"user=Stra%C3%9Fe%CE%A3%C4%B0&ip=2001:db8::1", "key=k&rate=10/day"}) {
      const auto decision = post(fmt::format("/v1/check?{}&cost={}", query, cost), "");
      for (const auto& limit : decision.at("limits").as_array()) {
        left.push_back(limit.at("remaining").as_int64());
      }
    }
    const auto envoy = post("/json", fmt::format(R"({{"domain": "shop", "descriptors": [
        {{"hitsAddend": {0}, "entries": [{{"key": "user", "value": "alice"}}]}},
        {{"hitsAddend": {0}, "entries": [{{"key": "path", "value": "/files/a"}}]}},
        {{"hitsAddend": {0}, "entries": [{{"key": "own", "value": "x"}}],
          "limit": {{"requestsPerUnit": 10, "unit": "DAY"}}}}]}})",
                                                 cost));
    for (const auto& status : envoy.at("statuses").as_array()) {
      left.push_back(status.at("limitRemaining").as_int64());
    }
    RedisClient cell(server_.endpoints().at(1).address.port);
    left.push_back(cell.call({"CL.THROTTLE", "k", "9", "7", "86400", std::to_string(cost)})
                       .items.at(2)
                       .integer);
    return left;
  }

  /// A line for each key: its value in hexadecimal, or each member of a sorted set with its score.
  static std::vector<std::string> dump() {
    std::vector<std::string> lines;
    for (const std::string& key : shared_redis().keys()) {
      // What servers tell each other is no subject's state, and differs from run to run.
      if (key.starts_with("ratewell:1:@fleet:")) continue;
      std::string& line = lines.emplace_back(key);
      const auto value = shared_redis().call({"GET", key});
      if (!value.is_error()) line += " " + absl::BytesToHexString(value.text);
      for (const auto& member : shared_redis().call({"ZRANGE", key, "0", "-1"}).items) {
        const double score = std::stod(shared_redis().call({"ZSCORE", key, member.text}).text);
        line += fmt::format(" {:.0f} {}", score, absl::BytesToHexString(member.text));
      }
    }
    std::ranges::sort(lines);
    return lines;
  }

  static void restore(const std::string& line) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() == 2) shared_redis().call({"SET", words[0], absl::HexStringToBytes(words[1])});
    for (std::size_t i = 2; i < words.size(); i += 2) {
      shared_redis().call({"ZADD", words[0], words[i - 1], absl::HexStringToBytes(words[i])});
    }
  }

  static std::vector<std::string> released() {
    std::vector<std::string> lines;
    std::ifstream file(RATEWELL_CASES "/redis-format-1.txt");
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    return lines;
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year + 50min + 7us);

 private:
  boost::json::value post(const std::string& target, const std::string& body) {
    boost::asio::ip::tcp::iostream http("127.0.0.1",
                                        std::to_string(server_.endpoints().at(0).address.port));
    http << fmt::format("POST {} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{}", target, body.size(),
                        body)
         << std::flush;
    const std::string reply = (std::ostringstream() << http.rdbuf()).str();
    return boost::json::parse(reply.substr(reply.find("\r\n\r\n")));
  }

  Server server_{
      {.fixed = Rules::from_yaml(format_1_rules), .envoy_folder = RATEWELL_CASES "/envoy-format-1"},
      options_for(StoreKind::redis, clock),
      {.endpoints = {{Service::http, {"127.0.0.1", 0}}, {Service::resp, {"127.0.0.1", 0}}}}};
};

TEST_F(StoredFormat1, IsWrittenByteForByte) {
  use_everything(2);
  clock->advance(20min);
  use_everything(3);
  EXPECT_THAT(dump(), testing::ElementsAreArray(released()));
}

TEST_F(StoredFormat1, IsReadBack) {
  std::ranges::for_each(released(), restore);
  clock->advance(21min);
  EXPECT_THAT(use_everything(1),
              testing::ElementsAre(4, 4994, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4));
}

}  // namespace
}  // namespace ratewell::test
