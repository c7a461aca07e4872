#include "rules/envoy/config.hpp"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/stable_hash.hpp"
#include "base/text.hpp"
#include "rules/native/rule_set.hpp"
#include "rules/request/canonical.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "rules/syntax/yaml_tree.hpp"

namespace ratewell::envoy {
namespace {

/// envoyproxy/ratelimit takes a key with no value for an absent one.
const YamlNode* present(const YamlNode& map, std::string_view key) {
  const YamlNode* node = map.find(key);
  return node != nullptr && node->kind != YamlNode::Kind::null ? node : nullptr;
}

std::string text_of(const YamlNode& map, std::string_view key) {
  const YamlNode* node = present(map, key);
  return node != nullptr ? node->text(key) : "";
}

std::vector<const YamlNode*> items_of(const YamlNode& map, std::string_view key) {
  const YamlNode* node = present(map, key);
  if (node == nullptr) return {};
  if (node->kind != YamlNode::Kind::list) node->fail(fmt::format("{} must be a list", key));
  return node->items;
}

bool has_flag(const YamlNode& map, std::string_view key) {
  return present(map, key) != nullptr && map.is_set(key);
}

Quota read_window(const YamlNode& node) {
  const std::string word = lower_case(trim(text_of(node, "unit")));
  const auto* unit = std::ranges::find(units, word, &Unit::name);
  if (unit == units.end()) {
    std::array<std::string_view, units.size()> names;
    std::ranges::transform(units, names.begin(), &Unit::name);
    node.fail(fmt::format("the unit cannot be {}; {}", quote(word), suggest(word, names)));
  }
  const YamlNode* count = present(node, "requests_per_unit");
  if (count == nullptr) return aligned_window(0, *unit);
  return aligned_window(
      count->or_fail(parse_whole("requests_per_unit", count->text("requests_per_unit"), 0,
                                 std::numeric_limits<std::uint32_t>::max())),
      *unit);
}

/// envoyproxy/ratelimit's keys, with our `rate`, `algorithm` and `burst` over them.
Quota read_extended_quota(const YamlNode& node, const Settings& settings) {
  QuotaSpec spec;
  if (const YamlNode* algorithm = present(node, "algorithm")) {
    spec.algorithm = algorithm->or_fail(parse_algorithm(algorithm->text("algorithm")));
  }
  if (const YamlNode* burst = present(node, "burst"))
    spec.burst = burst->or_fail(parse_burst(burst->text("burst")));
  if (const YamlNode* rate = present(node, "rate")) {
    if (present(node, "unit") != nullptr || present(node, "requests_per_unit") != nullptr) {
      rate->fail("give rate, or unit and requests_per_unit, not both");
    }
    spec.rate = rate->or_fail(parse_rate(rate->text("rate")));
    return node.or_fail(make_quota(spec));
  }
  const Quota window = read_window(node);
  if (!spec.burst && spec.algorithm.value_or(window.algorithm) == window.algorithm)
    return settings.aligned(window);
  spec.rate = {window.count, window.period};
  return node.or_fail(make_quota(spec));
}

Rule read_rule(const YamlNode& node, const YamlNode& descriptor, const std::string& path,
               const Settings& settings) {
  node.expect_keys("a rate_limit", {"unit", "requests_per_unit", "unlimited", "name", "replaces",
                                    "rate", "algorithm", "burst"});
  Rule rule;
  rule.given_name = text_of(node, "name");
  rule.shown_name = as_plain_name(rule.given_name.empty() ? path : rule.given_name);
  if (!has_flag(node, "unlimited")) {
    rule.quota = read_extended_quota(node, settings);
  } else if (!text_of(node, "unit").empty() || present(node, "rate") != nullptr) {
    node.fail("an unlimited rate_limit takes no unit or rate");
  }
  for (const YamlNode* item : items_of(node, "replaces")) {
    item->expect_keys("an item of replaces", {"name"});
    const std::string& name = rule.replaces.emplace_back(text_of(*item, "name"));
    if (name.empty() || name == rule.given_name)
      item->fail("replaces needs the name of another limit");
  }
  if (has_flag(descriptor, "quota_mode")) rule.role = Role::any_of;
  if (has_flag(descriptor, "shadow_mode")) rule.role = Role::shadow;
  rule.role = settings.role_of(rule.role);
  rule.charges_after = has_flag(descriptor, "charge_after");
  return rule;
}

void read_descriptors(const YamlNode& holder, Node& parent, const std::string& path,
                      Config& config) {
  for (const YamlNode* item : items_of(holder, "descriptors")) {
    item->expect_keys("a descriptor", {"key", "value", "descriptors", "rate_limit", "shadow_mode",
                                       "quota_mode", "share_threshold", "detailed_metric",
                                       "value_to_metric", "metadata", "charge_after"});
    const std::string key = text_of(*item, "key");
    if (key.empty()) item->fail("a descriptor needs a key");
    auto node = std::make_unique<Node>();
    node->value = text_of(*item, "value");
    node->shares_threshold = has_flag(*item, "share_threshold");
    const bool is_pattern = node->value.find('*') != std::string::npos;
    if (node->shares_threshold && !is_pattern)
      item->fail("share_threshold is for a value with a *");

    const std::string own_path = fmt::format("{}.{}", path, key);
    if (const YamlNode* limit = present(*item, "rate_limit")) {
      if (++config.rule_count > max_limits)
        limit->fail(fmt::format("there are over {} limits", max_limits));
      const Rule& rule = node->rule.emplace(read_rule(*limit, *item, own_path, config.settings));
      config.names[rule.shown_name].insert(rule.quota ? describe(*rule.quota) : "unlimited");
    }
    read_descriptors(*item, *node, own_path, config);

    Node::Children& siblings = parent.by_key[key];
    std::unique_ptr<Node>& place = siblings.by_value[node->value];
    if (place)
      item->fail(fmt::format("another descriptor here has the key {} and this value", quote(key)));
    if (is_pattern && siblings.wildcards.add(node->value) == siblings.patterns.size())
      siblings.patterns.push_back(node.get());
    place = std::move(node);
  }
}

void compile_patterns_under(Node& parent) {
  for (auto& [key, children] : parent.by_key) {
    children.wildcards.compile();
    for (auto& [value, node] : children.by_value) compile_patterns_under(*node);
  }
}

}  // namespace

Quota aligned_window(Amount count, const Unit& unit) {
  return {Algorithm::fixed_window, Alignment::epoch, count, unit.length, count};
}

const Node* Node::child(std::string_view key, std::string_view actual) const {
  const auto siblings = by_key.find(for_abseil(key));
  if (siblings == by_key.end()) return nullptr;
  const auto& [by_value, patterns, wildcards] = siblings->second;
  const auto exact = by_value.find(for_abseil(actual));
  if (exact != by_value.end() && !actual.empty()) return exact->second.get();
  if (!patterns.empty()) {
    if (const auto ids = wildcards.fitting(actual); !ids.empty()) return patterns[ids.front()];
  }
  const auto any = by_value.find("");
  return any != by_value.end() ? any->second.get() : nullptr;
}

std::optional<std::string> Config::warning() const {
  if (!settings.is_shadow_mode) return std::nullopt;
  return "SHADOW_MODE is on, so the limits in Envoy's configuration only count, and never deny";
}

std::vector<std::filesystem::path> config_files(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  constexpr auto through_links = std::filesystem::directory_options::follow_directory_symlink;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator next(folder, through_links, error), end;
       next != end; next.increment(error)) {
    // Kubernetes keeps a second copy of each file in a hidden folder.
    const std::string name = next->path().filename();
    if (name.starts_with('.') || name.ends_with('~')) {
      next.disable_recursion_pending();
    } else if (std::error_code ignored; !next->is_directory(ignored)) {
      files.push_back(next->path());
    }
    // Links may go round in circles.
    if (files.size() > max_limits) return {};
  }
  // Some of the files would pass for all of them.
  if (error) return {};
  std::ranges::sort(files);
  return files;
}

void compile_patterns(Config& config) {
  for (auto& [name, domain] : config.domains) compile_patterns_under(domain);
}

void add_domain(Config& config, std::string_view yaml, std::string source) {
  const YamlTree tree(yaml, std::move(source));
  const YamlNode& root = tree.root();
  root.expect_keys("the file", {"domain", "descriptors", "name"});
  const std::string domain = text_of(root, "domain");
  if (domain.empty()) root.fail("the file needs a domain");
  const auto [entry, is_new] = config.domains.try_emplace(domain);
  if (!is_new && !config.settings.merges_domains) {
    root.fail(
        fmt::format("another file has the domain {}; join the two, or set MERGE_DOMAIN_CONFIG=true",
                    quote(domain)));
  }
  read_descriptors(root, entry->second, domain, config);
}

Config load_config(const std::filesystem::path& folder, const Settings& settings) {
  Config config;
  config.settings = settings;
  config.version = settings.fingerprint();
  for (const auto& file : config_files(folder)) {
    const std::string yaml = read_file(file, max_rules_bytes + 1).or_throw();
    add_domain(config, yaml, file.string());
    config.version = stable_hash(yaml, config.version + 1);
  }
  if (config.domains.empty()) {
    throw ConfigError(fmt::format("{} is not a readable folder with configuration files in it",
                                  without_credentials(folder.string())));
  }
  compile_patterns(config);
  return config;
}

}  // namespace ratewell::envoy
