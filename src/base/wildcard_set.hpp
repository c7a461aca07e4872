#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

namespace ratewell {

/// Finds all the patterns that a text fits, in one pass over it. `*` stands for any text, and
/// nothing else is special.
///
/// A pattern is a sequence of literal pieces, which an Aho-Corasick automaton finds. Taking each
/// piece where it first occurs leaves the most room for the rest, so nothing is tried twice.
class WildcardSet {
 public:
  using Id = std::uint32_t;
  using Ids = absl::InlinedVector<Id, 4>;

  /// Ids count up from 0. Patterns that mean the same share one.
  Id add(std::string_view pattern);
  /// Call it once, after the last `add`.
  void compile();

  /// In order.
  [[nodiscard]] Ids fitting(std::string_view text) const;

 private:
  /// A byte, or a mark for one of the text's ends.
  using Symbol = char16_t;
  static constexpr Symbol text_start = 256;
  static constexpr Symbol text_end = 257;
  static constexpr std::uint32_t none = UINT32_MAX;

  /// A start of one or more pieces. A piece goes by the number of the node where it ends.
  struct Node {
    absl::InlinedVector<std::pair<Symbol, std::uint32_t>, 2> next{};
    std::uint32_t length = 0;
    /// The longest suffix that is a node, and the longest that is a whole piece, itself included.
    std::uint32_t fallback = 0;
    std::uint32_t piece = none;
  };
  /// The first few pieces of one or more patterns.
  struct Stage {
    /// Each further piece, and the stage that it leads to.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> next{};
    Id completes = none;
  };
  class Scan;

  std::uint32_t add_piece(std::u16string_view piece);
  [[nodiscard]] std::uint32_t child(std::uint32_t node, Symbol symbol) const;
  [[nodiscard]] std::uint32_t advance(std::uint32_t node, Symbol symbol) const;

  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::vector<Stage> stages_ = std::vector<Stage>(1);
  /// By a stage and a piece, the next stage.
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> steps_;
  Id size_ = 0;
};

}  // namespace ratewell
