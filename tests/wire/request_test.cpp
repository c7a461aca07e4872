#include <string>

#include <gmock/gmock.h>

#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell {
namespace {

using testing::HasSubstr;

std::string flat(const Request& request) {
  std::string text;
  for (const auto& [name, value] : request.attributes)
    text.append(name).append("=").append(value).append(";");
  return text;
}

TEST(JsonRequest, KeepsIntegersAndEscapesAsText) {
  const auto parsed = parse_request_json(
      "\xEF\xBB\xBF"
      R"({"attributes": {"a": 12345678901234567890123, "b": -7, "c": "x\u00e9\n", "d": null},)"
      R"( "cost": 2.0, "limit": null})"
      "\r\n");
  ASSERT_TRUE(parsed) << parsed.failure().message;
  EXPECT_EQ(flat(parsed->request), "a=12345678901234567890123;b=-7;c=x\xC3\xA9\n;");
  EXPECT_EQ(parsed->request.cost, 2);
}

TEST(JsonRequest, AMistakeNamesItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"cots": 1})", "did you mean 'cost'?"},
      {R"({"user": "alice"})", "unknown field 'user'"},
      {R"({"cost": 1, "cost": 0})", "given twice"},
      {R"({"attributes": {}, "attributes": {}})", "given twice"},
      {R"({"cost": true})", "not a boolean"},
      {R"({"cost": 1e2})", "whole number"},
      {R"({"rate": ""})", "'rate' is empty"},
      {R"({"attributes": {"a": 1.5}})", "not a fraction"},
      {R"({"attributes": {"a": {}}})", "not an object"},
      {R"({"attributes": {"attributes": {}}})", "not an object"},
      {R"({"attributes": "a"})", "must be a JSON object"},
      {std::string(100'000, '['), "must be a JSON object"},
      {"null", "must be a JSON object"},
      {R"({"cost": 1)", "not valid JSON"},
      {"{} {}", "not valid JSON"},
      {"user=alice", "not valid JSON"},
      {"{\"key\": \"\xFF\"}", "not valid JSON"},
  };
  for (const auto& [json, cause] : cases) {
    const auto parsed = parse_request_json(json);
    ASSERT_FALSE(parsed) << json;
    EXPECT_THAT(parsed.failure().message, HasSubstr(cause));
  }
}

TEST(Query, TellsFieldsFromAttributes) {
  const Request request =
      parse_query("user=a%26b+c&&Cost=2&ip=[::1]:80&rate=5+per+minute&x=100%&key=k").or_throw();
  EXPECT_EQ(flat(request), "user=a&b c;ip=[::1]:80;x=100%;");
  EXPECT_EQ(request.cost, 2);
  EXPECT_EQ(request.rate, "5 per minute");
  EXPECT_EQ(request.key, "k");
}

TEST(Query, AMistakeNamesItsCause) {
  EXPECT_THAT(parse_query("alice").failure().message, HasSubstr("NAME=VALUE"));
  EXPECT_THAT(parse_query("cost=1&COST=0").failure().message, HasSubstr("given twice"));
  EXPECT_THAT(parse_query("cost=").failure().message, HasSubstr("whole number"));
}

}  // namespace
}  // namespace ratewell
