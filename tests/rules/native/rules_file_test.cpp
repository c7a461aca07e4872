#include "rules/native/rules_file.hpp"

#include <string>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string error_of(const std::string& yaml) {
  try {
    parse_rules(yaml, "rules.yaml");
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "it loaded";
}

std::string summary_of(const std::string& yaml) {
  const RuleSet rules = parse_rules(yaml, "rules.yaml");
  std::string summary;
  for (const Limit& limit : rules.limits())
    summary += limit.name + " " + describe(limit.quota) + ";";
  return summary;
}

TEST(RulesFile, ChoosesTheAlgorithmFromTheRate) {
  EXPECT_EQ(
      summary_of(R"(limits:
  - {name: a, rate: 5/m}
  - {name: b, rate: 5/m, burst: 9}
  - {name: c, rate: 5/month}
  - {name: d, rate: 5/m, algorithm: GCRA}
  - {name: e, rate: 5/m, algorithm: fixed-window, align: clock})"),
      "a 5/minute sliding_log;b 5/minute token_bucket, burst 9;c 5/month fixed_window, aligned;"
      "d 5/minute token_bucket, burst 5;e 5/minute fixed_window, aligned;");
}

TEST(RulesFile, LoadsAsEditorsSaveIt) {
  for (const std::string yaml : {
           "\xEF\xBB\xBFlimits:\r\n  - name: a\r\n    rate: 5/minute\r\n",
           "---\n# comment\nlimits:\n\n- name: a   \n  rate: ' 5 Per  MINUTE '\n---\n",
           R"({"limits": [{"name": "a", "rate": "5/m"}]})",
           "{\n\t\"limits\": [\n\t\t{\"name\": \"a\", \"rate\": \"5/m\"}\n\t]\n}",
       }) {
    EXPECT_EQ(summary_of(yaml), "a 5/minute sliding_log;") << yaml;
  }
}

TEST(RulesFile, FollowsAliasesAndMerges) {
  EXPECT_EQ(summary_of("limits:\n- &base {name: a, rate: 5/m}\n- {<<: *base, name: b}"),
            "a 5/minute sliding_log;b 5/minute sliding_log;");
}

TEST(RulesFile, AMistakeInALimitNamesItsLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"brust: 5", "did you mean 'burst'?"},
      {"Per: ip", "did you mean 'per'?"},
      {"rate: 6/m", "already given on line 3"},
      {"burst: 0", "from 1 to 1000000000000"},
      {"burst: 1000000000", "over 10 years"},
      {"burst:", "has no value"},
      {"algorithm: token_buckit", "did you mean 'token_bucket'?"},
      {"align: clock", "algorithm: fixed_window"},
      {"on_missing: allow", "skip, deny, share"},
      {"per: user, ip", "[user, path]"},
      {"cost: -1", "whole number"},
      {"shadow: maybe", "false, true"},
      {"timezone: Europe/Paris", "'align: clock'"},
      {"timezone: localtime", "IANA"},
      {"timezone: Europe/../../../../etc/passwd", "IANA"},
      {"overrides: [{match: {a: b}, rate: 5/h}]", "same period"},
      {"overrides: [{match: {a: b}, burst: 5}]", "burst is for"},
      {"overrides: [{rate: 9/m}]", "needs a match"},
      {"unless: {path: '/u?internal=1'}", "query.NAME"},
      {"match: {method: 'GET, POST'}", "[GET, POST]"},
      {"match: {host: 'https://example.com'}", "bare host"},
      {"anchor_from: billed_on", "is for a month"},
      {"count_from: header.x-quota", "a visitor chooses it"},
      {"count_from: Query.quota", "a visitor chooses it"},
      {"count_from: limit", "a field of a request"},
      {"count_from: 500", "names an attribute"},
      {"lockout: 10", "with a unit"},
      {"lockout: 1 month", "with a unit"},
      {"lockout: {factor: 2}", "'for: 15m'"},
      {"lockout: {for: 1m, factor: 0.5}", "from 1 to 1000"},
      {"lockout: {for: 1m, factor: nan}", "from 1 to 1000"},
      {"lockout: {for: 2h, max: 1h}", "at least as long"},
      {"lockout: {for: 1m, forget: 1d}", "forget_after"},
      {"algorithm: lockout", "unknown algorithm"},
      {"per: []", "empty list"},
      {"per: a ||", "no attribute name"},
      {"match: /login", "{path: /login}"},
      {"match: {path: ''}", "empty"},
      {"match: {ip: 10.0.0.0/33}", "10.0.0.0/8"},
      {"match: {plan: a, Plan: b}", "given twice"},
      {"match: {plan: {a: b}}", "single value"},
      {"match: {host: *.example.com}", "in quotes"},
  };
  for (const auto& [line, advice] : cases) {
    EXPECT_THAT(error_of("limits:\n  - name: a\n    rate: 5/m\n    " + line + "\n\n"),
                AllOf(StartsWith("rules.yaml:4: "), HasSubstr(advice)));
  }
}

TEST(RulesFile, AMistakeInTheWholeNamesItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", ":1: there are no limits"},
      {"limits: []", ":1: there are no limits"},
      {"- name: a", ":1: the file must be a map"},
      {"limit: []", "did you mean 'limits'?"},
      {"limits:\n- name: a\n  rate: 100/dya", ":3: rate '100/dya': unknown unit"},
      {"limits:\n- name: a", "needs a rate"},
      {"limits:\n- rate: 1/s", "needs a name"},
      {"limits:\n- {name: My Limit, rate: 1/s}", "lower-case"},
      {"limits:\n- {name: a, rate: 1/s}\n- {name: a, rate: 2/s}", ":3: the limit on line 2"},
      {"limits:\n- {name: a, rate: 0/s, burst: 1}", "takes no burst"},
      {"limits:\n- {name: a, rate: 1/s, burst: 1, algorithm: sliding_log}", "burst is for"},
      {"limits:\n- {name: a, rate: 1/month, burst: 1}", "write 30d"},
      {"limits:\n\t- name: a", "not tabs"},
      {"limits: [{name: a, rate: 1/s}]\nipv6_prefix: 129", "from 1 to 128"},
      {"limits: [{name: a, rate: 1/s}]\n---\nlimits: []", "second YAML document"},
      {"limits: &a [*a]", "inside the value"},
      {",", "not valid YAML"},
      {std::string(100'000, '['), "nested"},
      {std::string((2U << 20U) + 1, '#'), "above 2 MiB"},
  };
  for (const auto& [yaml, cause] : cases) EXPECT_THAT(error_of(yaml), HasSubstr(cause));
}

TEST(RulesFile, AliasesCannotExpandWithoutBound) {
  std::string yaml = "a0: &a0 [x, x, x, x]\n";
  for (int i = 1; i < 40; ++i) {
    yaml += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(error_of(yaml), HasSubstr("with aliases expanded"));
}

TEST(RulesFile, TakesTenThousandLimitsAndNoMore) {
  std::string yaml = "limits:\n";
  for (int i = 0; i < 10'000; ++i) yaml += fmt::format("- {{name: l{}, rate: 1/s}}\n", i);
  EXPECT_EQ(parse_rules(yaml, "").limits().size(), 10'000);
  EXPECT_THAT(error_of(yaml + "- {name: more, rate: 1/s}"), HasSubstr("the most is 10000"));
}

}  // namespace
}  // namespace ratewell
