#include <regex>
#include <string>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/wildcard_set.hpp"
#include "ratewell/limiter.hpp"
#include "rules/request/canonical.hpp"
#include "support/store_under_test.hpp"

namespace ratewell::test {
namespace {

using List = std::vector<Attribute>;

Limiter limiter_with(const std::string& keys, const std::string& top = "") {
  return Limiter(Rules::from_yaml(top + "\nlimits: [{name: a, rate: 1/h, " + keys + "}]"),
                 options_for(StoreKind::memory));
}

bool applies(const std::string& keys, const List& attributes) {
  const Decision decision = limiter_with(keys).check({attributes});
  EXPECT_TRUE(decision.allowed());
  return !decision.limits.empty();
}

bool same_subject(Limiter limiter, const List& first, const List& second) {
  EXPECT_EQ(limiter.check({first}).limits.size(), 1);
  const Decision decision = limiter.check({second});
  EXPECT_EQ(decision.limits.size(), 1);
  return !decision.allowed();
}

TEST(Matching, AllAttributesMustHoldAndAnyPatternMay) {
  const std::string keys = "match: {method: [post, PUT], plan: free}";
  EXPECT_TRUE(applies(keys, {{"Method", "put"}, {"PLAN", "free"}}));
  EXPECT_FALSE(applies(keys, {{"method", "GET"}, {"plan", "free"}}));
  EXPECT_FALSE(applies(keys, {{"method", "PUT"}, {"plan", "Free"}}));
  EXPECT_FALSE(applies(keys, {{"method", "PUT"}}));
}

TEST(Matching, GetCoversHead) {
  EXPECT_TRUE(applies("match: {method: get}", {{"method", "HEAD"}}));
  EXPECT_FALSE(applies("match: {method: HEAD}", {{"method", "GET"}}));
}

TEST(Matching, UnlessExemptsOnlyWhenAllOfItHolds) {
  const std::string keys = "unless: {plan: pro, ip: 10.0.0.0/8}";
  EXPECT_FALSE(applies(keys, {{"plan", "pro"}, {"ip", "::ffff:10.1.2.3"}}));
  EXPECT_TRUE(applies(keys, {{"plan", "pro"}, {"ip", "11.1.2.3"}}));
  EXPECT_TRUE(applies(keys, {{"plan", "pro"}}));
}

TEST(Matching, PatternsAreTheTextAsTyped) {
  EXPECT_TRUE(applies("match: {country: no, plan: 010}", {{"country", "no"}, {"plan", "010"}}));
  EXPECT_FALSE(applies("match: {plan: 010}", {{"plan", "8"}}));
}

TEST(Matching, EverySpellingOfAPathFits) {
  for (const std::string path :
       {"/api/login", "/API/Login/", "//api///login", "/api/%6Cogin?x=1", "/x/../api/./login",
        "/%2e%2e/api%2Flogin", "api/login#top", "http://example.com/api/login",
        "/api/a%2Fb/../login", "/api/login//..", R"(/api\x\..\login)", "/api;a/login;x=1",
        "//a@b/api/login#", R"(/\host/api/login)"}) {
    EXPECT_TRUE(applies("match: {path: /Api/login/}", {{"path", path}})) << path;
  }
  EXPECT_FALSE(applies("match: {path: /api/login}", {{"path", "/api/%256Cogin"}}));
}

TEST(Matching, AWildcardCrossesSlashesAndCoversItsFolder) {
  for (const std::string path : {"/api", "/api/", "/api/a/b"}) {
    EXPECT_TRUE(applies("match: {path: /api/*}", {{"path", path}})) << path;
  }
  EXPECT_FALSE(applies("match: {path: /api/*}", {{"path", "/apiary"}}));
}

TEST(Matching, ALeadingWildcardCoversTheRoot) {
  for (const std::string path : {"/admin", "/admin/a", "/shop/admin/a"}) {
    EXPECT_TRUE(applies("match: {path: '*/admin/*'}", {{"path", path}})) << path;
  }
  EXPECT_FALSE(applies("match: {path: '*/admin/*'}", {{"path", "/badmin/a"}}));
  EXPECT_FALSE(applies("match: {path: '/*/admin/*'}", {{"path", "/admin/a"}}));
}

TEST(Matching, DotSegmentsNeitherEscapeAMatchNorEarnAnExemption) {
  EXPECT_TRUE(applies("match: {path: /api/*}", {{"path", "/api/../home"}}));
  EXPECT_TRUE(applies("unless: {path: /static/*}", {{"path", "/static/../login"}}));
  EXPECT_TRUE(applies("unless: {path: /static/*}", {{"path", "/login/../static/a"}}));
  EXPECT_TRUE(applies("unless: {path: /static/*}", {{"path", "/static/..;/login"}}));
  EXPECT_FALSE(applies("unless: {path: /static/*}", {{"path", "/static/./a"}}));
}

TEST(Matching, HostsAndAddressesFitInAnyForm) {
  EXPECT_TRUE(applies("match: {host: '*.Example.com'}", {{"host", "API.example.COM.:8443"}}));
  EXPECT_TRUE(applies("match: {host: '[::1]'}", {{"host", "[::1]:80"}}));
  EXPECT_TRUE(applies("match: {ip: '2001:DB8:0::1'}", {{"ip", "[2001:db8::1]:443"}}));
  EXPECT_TRUE(applies("match: {ip: '::ffff:10.0.0.0/107'}", {{"ip", "10.31.0.1"}}));
  EXPECT_FALSE(applies("match: {ip: 10.0.0.0/11}", {{"ip", "10.32.0.1"}}));
  EXPECT_FALSE(applies("match: {ip: '::/0'}", {{"ip", "10.0.0.1"}}));
}

TEST(Subjects, AnAddressIsOneSubjectWithAnyPortOrInOneSlash64) {
  const auto same = [](const char* first, const char* second, const char* top = "") {
    return same_subject(limiter_with("per: ip", top), {{"ip", first}}, {{"ip", second}});
  };
  EXPECT_TRUE(same("203.0.113.7:5001", "::ffff:203.0.113.7"));
  EXPECT_FALSE(same("203.0.113.7", "203.0.113.8"));
  EXPECT_TRUE(same("2001:db8:0:1::1", "2001:db8:0:1:ffff::2%eth0"));
  EXPECT_FALSE(same("2001:db8:0:1::1", "2001:db8:0:2::1"));
  EXPECT_TRUE(same("2001:db8:0:1::1", "2001:db8:0:2::1", "ipv6_prefix: 56"));
}

TEST(Subjects, AnAddressBehindNat64IsItsIpv4Address) {
  const List translated{{"ip", "64:ff9b::203.0.113.7"}};
  EXPECT_TRUE(same_subject(limiter_with("per: ip"), translated, {{"ip", "203.0.113.7"}}));
  EXPECT_FALSE(
      same_subject(limiter_with("per: ip"), translated, {{"ip", "64:ff9b::198.51.100.23"}}));
  EXPECT_FALSE(applies("match: {ip: 10.0.0.0/8}", {{"ip", "64:ff9b::10.0.0.1"}}));
  EXPECT_FALSE(applies("match: {ip: '64:ff9b::/96'}", {{"ip", "192.0.2.1"}}));
}

TEST(Subjects, AFallbackIsNeverTheSameSubjectAsWhatItReplaces) {
  EXPECT_FALSE(same_subject(limiter_with("per: a | b"), {{"a", "x"}}, {{"b", "x"}}));
  EXPECT_TRUE(same_subject(limiter_with("per: a | b"), {{"b", "x"}}, {{"a", ""}, {"b", "x"}}));
  EXPECT_TRUE(same_subject(limiter_with("per: a | b"), {{"a", "x"}}, {{"a", "x"}, {"b", "y"}}));
}

TEST(Subjects, ARateAloneCountsKeyElseAddressElseEverything) {
  const auto same = [](const List& first, const List& second) {
    return same_subject(Limiter(Rules::from_rate("1/h")), first, second);
  };
  EXPECT_TRUE(same({{"key", "k"}, {"ip", "10.0.0.1"}}, {{"key", "k"}, {"ip", "10.0.0.2"}}));
  EXPECT_TRUE(same({{"ip", "10.0.0.1"}, {"user", "a"}}, {{"ip", "10.0.0.1"}, {"user", "b"}}));
  EXPECT_TRUE(same({{"a", "1"}, {"b", "2"}}, {{"b", "2"}, {"a", "1"}}));
  EXPECT_FALSE(same({{"user", "a"}}, {{"user", "b"}}));
  EXPECT_TRUE(same({}, {}));
}

TEST(Subjects, AMissingAttributeSkipsSharesOrDenies) {
  EXPECT_THAT(limiter_with("per: user | ip").check({}).skipped,
              testing::ElementsAre(SkippedLimit{"a", "user | ip"}));
  EXPECT_TRUE(same_subject(limiter_with("per: [x, y], on_missing: share"), {{"x", "1"}}, {}));

  Limiter limiter(
      Rules::from_yaml("limits: [{name: a, rate: 1/h, per: user, on_missing: deny}, "
                       "{name: b, rate: 1/h}]"));
  const Decision denied = limiter.check({});
  EXPECT_TRUE(std::holds_alternative<Never>(denied.verdict));
  EXPECT_EQ(denied.limits.at(0).missing, "user");
  EXPECT_TRUE(denied.limits.at(1).allowed());
  EXPECT_TRUE(limiter.check({.attributes = {{"user", "a"}}}).allowed());
}

rc::Gen<std::string> text_of(const std::string& alphabet) {
  return rc::gen::scale(0.12, rc::gen::container<std::string>(rc::gen::elementOf(alphabet)));
}

RC_GTEST_PROP(Matching, WildcardsAgreeWithRegularExpressions, ()) {
  WildcardSet set;
  std::vector<std::pair<WildcardSet::Id, std::regex>> expressions;
  for (int left = *rc::gen::inRange(1, 40); left > 0; --left) {
    const std::string pattern = *text_of("ab**");
    expressions.emplace_back(set.add(pattern),
                             std::regex_replace(pattern, std::regex("\\*+"), ".*"));
  }
  set.compile();
  for (int attempt = 0; attempt < 20; ++attempt) {
    const std::string text = *text_of("ab");
    const WildcardSet::Ids fitting = set.fitting(text);
    for (const auto& [id, expression] : expressions)
      RC_ASSERT(std::ranges::count(fitting, id) == (std::regex_match(text, expression) ? 1 : 0));
  }
}

RC_GTEST_PROP(Matching, ACanonicalPathIsWhatTheStandardLibraryMakesOfIt, ()) {
  const std::string path = "/" + *text_of("//..a");
  std::string expected = std::filesystem::path("/." + path).lexically_normal().string();
  if (expected.size() > 1 && expected.back() == '/') expected.pop_back();
  RC_ASSERT(resolve_dot_segments(canonical_path(path)) == expected);
}

}  // namespace
}  // namespace ratewell::test
