#include "rules/native/rules_file.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "algorithms/slots.hpp"
#include "base/text.hpp"
#include "rules/request/canonical.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "rules/syntax/yaml_tree.hpp"

namespace ratewell {
namespace {

using Kind = YamlNode::Kind;

/// The position of the value among `choices`.
std::size_t read_choice(const YamlNode& node, std::string_view what,
                        std::initializer_list<std::string_view> choices) {
  return node.or_fail(parse_choice(what, node.text(what), choices));
}

std::string read_name(const YamlNode& limit) {
  const YamlNode* node = limit.find("name");
  if (node == nullptr) limit.fail("this limit needs a name, as in 'name: login'");
  const std::string& name = node->text("name");
  if (const auto failure = check_limit_name(name)) node->fail(failure->message);
  return name;
}

QuotaSpec read_quota(const YamlNode& limit) {
  const YamlNode* rate = limit.find("rate");
  if (rate == nullptr)
    limit.fail("this limit needs a rate, as in 'rate: 5/minute', or 'concurrent: 2'");
  QuotaSpec spec{.rate = rate->or_fail(parse_rate(rate->text("rate")))};
  // Each key is checked against those before it, so that a conflict is reported on its own line.
  if (const YamlNode* node = limit.find("algorithm")) {
    spec.algorithm = node->or_fail(parse_algorithm(node->text("algorithm")));
    (void)node->or_fail(make_quota(spec));
  }
  if (const YamlNode* node = limit.find("burst")) {
    spec.burst = node->or_fail(parse_burst(node->text("burst")));
    (void)node->or_fail(make_quota(spec));
  }
  if (const YamlNode* node = limit.find("align")) {
    spec.aligned = read_choice(*node, "align", {"clock"}) == 0;
    (void)node->or_fail(make_quota(spec));
  }
  if (const YamlNode* node = limit.find("timezone")) {
    spec.zone = node->or_fail(parse_time_zone(node->text("timezone")));
    (void)node->or_fail(make_quota(spec));
  }
  return spec;
}

/// For a limit or an override that has `concurrent`.
Quota read_concurrent(const YamlNode& node) {
  for (const std::string_view key :
       {"rate", "algorithm", "burst", "align", "timezone", "anchor_from", "lockout"}) {
    if (const YamlNode* other = node.find(key)) {
      other->fail(fmt::format(
          "{} is for a limit on a rate, and cannot go with concurrent; write a second limit", key));
    }
  }
  const YamlNode& count = *node.find("concurrent");
  return Slots::quota_of(
      count.or_fail(parse_whole("concurrent", count.text("concurrent"), 0, max_amount)));
}

std::vector<AttributeChoice> read_per(const YamlNode& node) {
  std::vector<AttributeChoice> per;
  for (const YamlNode* item : node.one_or_many("per")) {
    const std::string& text = item->text("per");
    if (text.find(',') != std::string::npos) {
      item->fail("several attributes go in a list, as in 'per: [user, path]'");
    }
    AttributeChoice names = absl::StrSplit(text, '|');
    for (std::string& name : names) name = item->or_fail(canonical_name(trim(name)));
    per.push_back(std::move(names));
  }
  if (per.size() > max_attributes) {
    node.fail(fmt::format("per lists at most {} attributes", max_attributes));
  }
  return per;
}

std::vector<Condition> read_conditions(const YamlNode& node, std::string_view what) {
  if (node.kind != Kind::map) {
    node.fail(
        fmt::format("{0} takes attributes and patterns, as in '{0}: {{path: /login}}'", what));
  }
  if (node.members.size() > max_attributes) {
    node.fail(fmt::format("{} lists at most {} attributes", what, max_attributes));
  }
  std::vector<Condition> conditions;
  for (const auto& [key, value] : node.members) {
    // The rest is a value, which may be a secret.
    if (key->scalar.find(':') != std::string::npos) {
      key->fail(fmt::format("write a space after the colon that follows {}",
                            quote(key->scalar.substr(0, key->scalar.find(':')))));
    }
    Condition condition(key->or_fail(canonical_name(key->scalar)));
    const std::string label = fmt::format("'{}'", condition.attribute());
    if (std::ranges::count(conditions, condition.attribute(), &Condition::attribute) > 0) {
      key->fail(label + " is given twice; several patterns go in one list");
    }
    for (const YamlNode* pattern : value->one_or_many(label)) {
      if (auto failure = condition.add_pattern(pattern->text(label))) {
        pattern->fail(failure->message);
      }
    }
    conditions.push_back(std::move(condition));
  }
  return conditions;
}

CostSource read_cost(const YamlNode& node) {
  const std::string_view text = trim(node.text("cost"));
  if (text.find_first_of("0123456789+-.") == 0) return node.or_fail(parse_cost(text));
  return node.or_fail(canonical_name(text));
}

FileOverride read_override(const YamlNode& node, const QuotaSpec& base, Algorithm algorithm) {
  const YamlNode* match = node.find("match");
  if (algorithm == concurrent_kind) {
    node.expect_keys("an override of concurrent", {"match", "concurrent"});
    if (match == nullptr || node.find("concurrent") == nullptr)
      node.fail("this override needs both of its keys: '{match: {plan: pro}, concurrent: 10}'");
    return {read_conditions(*match, "match"), read_concurrent(node), std::nullopt};
  }
  node.expect_keys("an override", {"match", "rate", "burst"});
  const YamlNode* rate = node.find("rate");
  const YamlNode* burst = node.find("burst");
  if (match == nullptr || (rate == nullptr && burst == nullptr)) {
    node.fail("an override needs a match, and a rate or burst: '{match: {plan: pro}, rate: 50/s}'");
  }
  QuotaSpec spec = base;
  spec.algorithm = algorithm;
  spec.burst.reset();
  if (rate != nullptr) spec.rate = rate->or_fail(parse_rate(rate->text("rate")));
  if (burst != nullptr) spec.burst = burst->or_fail(parse_burst(burst->text("burst")));
  if (spec.rate.period != base.rate.period || spec.rate.is_month != base.rate.is_month) {
    node.fail("an override shares its limit's state, so its rate must have the same period");
  }
  return {read_conditions(*match, "match"), node.or_fail(make_quota(spec)), spec.burst};
}

/// The name of an attribute that holds a part of the quota.
std::string read_source(const YamlNode& node, std::string_view what) {
  std::string name = node.or_fail(canonical_name(trim(node.text(what))));
  if (parse_digits(name))
    node.fail(fmt::format("{} names an attribute, and takes no number", what));
  if (name == "limit" || name == "rate" || name == "burst" || name == "cost") {
    node.fail(fmt::format(
        "'{}' is a field of a request; name the attribute otherwise, as in 'quota'", name));
  }
  if (name.starts_with("header.") || name.starts_with("query.")) {
    node.fail(fmt::format(
        "{} cannot read {}, since a visitor chooses it; have the application send an attribute",
        what, quote(name)));
  }
  return name;
}

Micros read_duration(const YamlNode& node, std::string_view what) {
  return node.or_fail(parse_duration(what, node.text(what)));
}

LockoutPolicy read_lockout(const YamlNode& node) {
  const bool is_short = node.kind == Kind::scalar;
  if (!is_short) node.expect_keys("a lockout", {"for", "factor", "max", "forget_after"});
  const YamlNode* first = is_short ? &node : node.find("for");
  if (first == nullptr) node.fail("a lockout needs its length, as in 'for: 15m'");
  LockoutPolicy policy{read_duration(*first, is_short ? "lockout" : "for")};
  policy.longest = std::max(policy.longest, policy.first);
  if (const YamlNode* factor = node.find("factor")) {
    const bool is_number = absl::SimpleAtod(factor->text("factor"), &policy.factor);
    const bool is_in_range = policy.factor >= 1 && policy.factor <= 1000;
    if (!is_number || !is_in_range) factor->fail("factor must be a number from 1 to 1000");
  }
  if (const YamlNode* longest = node.find("max")) {
    policy.longest = read_duration(*longest, "max");
    if (policy.longest < policy.first) longest->fail("max must be at least as long as 'for'");
  }
  if (const YamlNode* forget = node.find("forget_after"))
    policy.forget_after = read_duration(*forget, "forget_after");
  return policy;
}

Limit read_limit(const YamlNode& node) {
  node.expect_keys("a limit",
                   {"name", "rate", "algorithm", "burst", "align", "timezone", "per", "ignore_case",
                    "on_missing", "match", "unless", "overrides", "cost", "shadow",
                    "on_store_failure", "count_from", "anchor_from", "lockout", "concurrent"});
  std::string name = read_name(node);
  const bool is_concurrent = node.find("concurrent") != nullptr;
  const QuotaSpec spec = is_concurrent ? QuotaSpec{} : read_quota(node);
  Limit limit{.name = std::move(name),
              .quota = is_concurrent ? read_concurrent(node) : node.or_fail(make_quota(spec)),
              .burst = spec.burst,
              .ignore_case = node.is_set("ignore_case"),
              .shadow = node.is_set("shadow")};
  if (const YamlNode* cost = node.find("cost")) limit.cost = read_cost(*cost);
  if (const YamlNode* source = node.find("count_from"))
    limit.count_from = read_source(*source, "count_from");
  if (const YamlNode* source = node.find("anchor_from")) {
    if (!spec.rate.is_month) source->fail("anchor_from is for a month, as in 'rate: 1000/month'");
    limit.anchor_from = read_source(*source, "anchor_from");
  }
  if (const YamlNode* lockout = node.find("lockout")) limit.lockout = read_lockout(*lockout);
  if (const YamlNode* overrides = node.find("overrides")) {
    for (const YamlNode* item : overrides->one_or_many("overrides")) {
      limit.overrides.push_back(read_override(*item, spec, limit.quota.algorithm));
    }
  }
  if (const YamlNode* per = node.find("per")) limit.per = read_per(*per);
  if (const YamlNode* match = node.find("match")) limit.match = read_conditions(*match, "match");
  if (const YamlNode* unless = node.find("unless")) {
    limit.unless = read_conditions(*unless, "unless");
  }
  if (const YamlNode* choice = node.find("on_missing")) {
    limit.on_missing =
        static_cast<OnMissing>(read_choice(*choice, "on_missing", {"skip", "deny", "share"}));
  }
  if (const YamlNode* choice = node.find("on_store_failure")) {
    limit.on_store_failure =
        choice->or_fail(parse_on_store_failure(choice->text("on_store_failure")));
  }
  return limit;
}

std::set<std::string, std::less<>> read_shown(const YamlNode& root) {
  std::set<std::string, std::less<>> names;
  const YamlNode* list = root.find("show");
  if (list == nullptr || (list->kind == Kind::list && list->items.empty())) return names;
  for (const YamlNode* item : list->one_or_many("show")) {
    const std::string& text = item->text("show");
    if (text.find(',') != std::string::npos)
      item->fail("several attributes go in a list, as in 'show: [user, customer]'");
    names.insert(item->or_fail(canonical_name(trim(text))));
  }
  return names;
}

std::vector<Limit> read_limits(const YamlNode& root) {
  const YamlNode* list = root.find("limits");
  if (list == nullptr || list->kind != Kind::list || list->items.empty()) {
    (list != nullptr ? *list : root)
        .fail("there are no limits; write 'limits:' and under it '- {name: api, rate: 100/s}'");
  }
  if (list->items.size() > max_limits) {
    list->fail(fmt::format("there are {} limits; the most is {}", list->items.size(), max_limits));
  }
  std::vector<Limit> limits;
  absl::flat_hash_map<std::string, int> line_of_name;
  for (const YamlNode* item : list->items) {
    const Limit& limit = limits.emplace_back(read_limit(*item));
    const auto [first, is_new] = line_of_name.emplace(limit.name, item->line);
    if (!is_new) {
      item->fail(fmt::format("the limit on line {} is also named '{}'; rename one", first->second,
                             limit.name));
    }
  }
  return limits;
}

}  // namespace

RuleSet parse_rules(std::string_view yaml, std::string source) {
  const YamlTree tree(yaml, std::move(source));
  const YamlNode& root = tree.root();
  if (root.kind == Kind::map && root.find("domain") != nullptr) {
    root.fail(
        "this is a file for envoyproxy/ratelimit; give its folder, to serve as --envoy-config");
  }
  if (root.kind != Kind::null) root.expect_keys("the file", {"limits", "ipv6_prefix", "show"});
  std::int64_t ipv6_prefix = default_ipv6_prefix;
  if (const YamlNode* node = root.find("ipv6_prefix")) {
    ipv6_prefix = node->or_fail(parse_whole("ipv6_prefix", node->text("ipv6_prefix"), 1, 128));
  }
  return {read_limits(root), static_cast<int>(ipv6_prefix), read_shown(root)};
}

}  // namespace ratewell
