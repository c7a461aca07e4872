#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace ratewell {

inline constexpr std::size_t max_rules_bytes = std::size_t{2} << 20U;

/// A YAML value with its place. Scalars keep their text as typed: `no` and `010` are just text.
/// The accessors throw `ConfigError`, naming the file and line. `what` names the value there.
struct YamlNode {
  enum class Kind : std::uint8_t { null, scalar, list, map };
  struct Member {
    const YamlNode* key;
    const YamlNode* value;
  };

  Kind kind = Kind::null;
  const std::string* source = nullptr;
  int line = 0;
  std::string scalar{};
  std::vector<const YamlNode*> items{};
  /// No key is repeated, and `<<` is already merged in.
  std::vector<Member> members{};

  [[noreturn]] void fail(std::string_view message) const;

  [[nodiscard]] const std::string& text(std::string_view what) const;
  /// A list's items, or a lone value as a list of one.
  [[nodiscard]] std::vector<const YamlNode*> one_or_many(std::string_view what) const;
  /// Fails unless this is a map whose keys are all `known`.
  void expect_keys(std::string_view what, std::initializer_list<std::string_view> known) const;
  /// Null if the key is absent.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;

  /// A true or false under `key`. False if it is absent.
  [[nodiscard]] bool is_set(std::string_view key) const;

  template <class T>
  [[nodiscard]] T or_fail(Result<T> result) const {
    if (!result) fail(result.failure().message);
    return std::move(*result);
  }
};

/// One YAML document, bounded in depth and in its size with aliases expanded.
class YamlTree {
 public:
  /// `source` names the text in messages. Throws `ConfigError`.
  YamlTree(std::string_view yaml, std::string source);
  YamlTree(const YamlTree&) = delete;
  YamlTree& operator=(const YamlTree&) = delete;

  [[nodiscard]] const YamlNode& root() const { return nodes_.front(); }

 private:
  std::string source_;
  std::deque<YamlNode> nodes_;
};

}  // namespace ratewell
