#include "rules/syntax/yaml_tree.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "base/text.hpp"

namespace ratewell {
namespace {

using Kind = YamlNode::Kind;

constexpr std::size_t max_depth = 64;

/// Pairs up a map's keys and values, and merges `<<` beneath them.
void pair_members(YamlNode& map) {
  absl::flat_hash_map<std::string, int> line_of_key;
  std::vector<const YamlNode*> merged;
  for (std::size_t i = 0; i + 1 < map.items.size(); i += 2) {
    const YamlNode& key = *map.items[i];
    const auto [first, is_new] = line_of_key.emplace(key.text("a key"), key.line);
    if (!is_new) {
      key.fail(
          fmt::format("{} is already given on line {}; keep one, or start a new list item "
                      "with '-'",
                      quote(key.scalar), first->second));
    }
    if (key.scalar == "<<") {
      merged = map.items[i + 1]->one_or_many("'<<'");
    } else {
      map.members.push_back({&key, map.items[i + 1]});
    }
  }
  for (const YamlNode* base : merged) {
    if (base->kind != Kind::map) base->fail("'<<' merges a map, or a list of maps");
    for (const YamlNode::Member& member : base->members) {
      if (line_of_key.emplace(member.key->scalar, 0).second) map.members.push_back(member);
    }
  }
  map.items.clear();
}

/// yaml-cpp's own tree accepts repeated keys and cycles, and cannot bound what aliases expand to.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::deque<YamlNode>& nodes, const std::string& source)
      : nodes_(nodes), source_(source) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // A stray "---" at the end of a file is an empty second document.
    if (open_.empty() && !nodes_.empty()) return;
    open(Kind::null, mark, anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    open(Kind::scalar, mark, anchor).scalar = value;
    expanded_ += value.size();
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const YamlNode here{.source = &source_, .line = mark.line + 1};
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) here.fail("an alias cannot stand inside the value that it names");
    expanded_ += found->second.bytes;
    if (expanded_ > max_rules_bytes) here.fail("with aliases expanded, the file is above 2 MiB");
    open_.back().node->items.push_back(found->second.node);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }
  void OnMapEnd() override {
    pair_members(*open_.back().node);
    close();
  }

 private:
  struct Open {
    YamlNode* node;
    YAML::anchor_t anchor;
    std::size_t expanded_before;
  };
  struct Anchored {
    const YamlNode* node;
    std::size_t bytes;
  };

  YamlNode& open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    YamlNode& node = nodes_.emplace_back(kind, &source_, mark.line + 1);
    if (open_.size() >= max_depth) node.fail(fmt::format("nested over {} deep", max_depth));
    if (!open_.empty()) {
      auto& siblings = open_.back().node->items;
      // An absent value is marked where the next token starts, which may be lines below its key.
      if (kind == Kind::null && siblings.size() % 2 == 1 && open_.back().node->kind == Kind::map) {
        node.line = siblings.back()->line;
      }
      siblings.push_back(&node);
    } else if (nodes_.size() > 1) {
      node.fail("a second YAML document starts here; remove the '---' and join the two");
    }
    open_.push_back({&node, anchor, expanded_++});
    return node;
  }

  void close() {
    const Open closed = open_.back();
    open_.pop_back();
    if (closed.anchor != YAML::NullAnchor) {
      anchors_[closed.anchor] = {closed.node, expanded_ - closed.expanded_before};
    }
  }

  std::deque<YamlNode>& nodes_;
  const std::string& source_;
  std::vector<Open> open_;
  absl::flat_hash_map<YAML::anchor_t, Anchored> anchors_;
  std::size_t expanded_ = 0;
};

std::string hint_for(const YAML::Exception& error, std::string_view yaml) {
  for (int line = 0; line < error.mark.line; ++line) yaml.remove_prefix(yaml.find('\n') + 1);
  const std::string_view line = yaml.substr(0, yaml.find('\n'));
  if (line.substr(0, line.find_first_not_of(" \t-")).find('\t') != std::string_view::npos) {
    return "; indent with spaces, not tabs";
  }
  const bool about_alias =
      error.msg.find("alias") != std::string::npos || error.msg.find("anchor") != std::string::npos;
  return about_alias ? "; put a pattern that starts with * in quotes" : "";
}

/// It looks like a space, and YAML would take it for the start of a key.
void refuse_false_indentation(std::string_view yaml, const std::string& source) {
  for (int number = 1; !yaml.empty(); ++number) {
    std::string_view line = take_until(yaml, "\n");
    line.remove_prefix(std::min(line.find_first_not_of(" \t-"), line.size()));
    if (line.starts_with("\xC2\xA0"))
      throw ConfigError(fmt::format(
          "{}:{}: this line is indented with a no-break space (U+00A0); use plain spaces", source,
          number));
  }
}

}  // namespace

void YamlNode::fail(std::string_view message) const {
  throw ConfigError(fmt::format("{}:{}: {}", *source, line, message));
}

const std::string& YamlNode::text(std::string_view what) const {
  if (kind == Kind::null) fail(fmt::format("{} has no value; to mean null or ~, quote it", what));
  if (kind != Kind::scalar) fail(fmt::format("{} must be a single value", what));
  return scalar;
}

std::vector<const YamlNode*> YamlNode::one_or_many(std::string_view what) const {
  if (kind != Kind::list) return {this};
  if (items.empty()) fail(fmt::format("{} is an empty list", what));
  return items;
}

void YamlNode::expect_keys(std::string_view what,
                           std::initializer_list<std::string_view> known) const {
  if (kind != Kind::map) {
    fail(fmt::format("{} must be a map with keys such as '{}: ...'", what, *known.begin()));
  }
  for (const auto& [key, value] : members) {
    if (std::ranges::find(known, key->scalar) == known.end()) {
      key->fail(fmt::format("unknown key {} in {}; {}", quote(key->scalar), what,
                            suggest(key->scalar, known)));
    }
  }
}

const YamlNode* YamlNode::find(std::string_view key) const {
  const auto found = std::ranges::find_if(
      members, [&](const Member& member) { return member.key->scalar == key; });
  return found == members.end() ? nullptr : found->value;
}

bool YamlNode::is_set(std::string_view key) const {
  const YamlNode* node = find(key);
  if (node == nullptr) return false;
  return node->or_fail(
             parse_choice(key, node->text(key), {"false", "true", "no", "yes", "off", "on"})) %
             2 ==
         1;
}

YamlTree::YamlTree(std::string_view yaml, std::string source) : source_(std::move(source)) {
  if (yaml.size() > max_rules_bytes) throw ConfigError(source_ + ": the file is above 2 MiB");
  refuse_false_indentation(yaml, source_);
  std::istringstream stream{std::string(yaml)};
  TreeBuilder builder(nodes_, source_);
  try {
    // yaml-cpp yields empty documents for ever on some stray characters, such as a lone comma.
    YAML::Parser parser(stream);
    for (std::size_t documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > max_depth) throw ConfigError(source_ + ": not valid YAML: stray characters");
    }
  } catch (const YAML::Exception& error) {
    throw ConfigError(fmt::format("{}:{}: not valid YAML: {}{}", source_, error.mark.line + 1,
                                  quote(error.msg), hint_for(error, yaml)));
  }
  if (nodes_.empty()) nodes_.emplace_back(Kind::null, &source_, 1);
}

}  // namespace ratewell
