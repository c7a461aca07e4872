#include "base/wildcard_set.hpp"

#include <algorithm>
#include <deque>

namespace ratewell {

/// How far each pattern has got in one text.
class WildcardSet::Scan {
 public:
  explicit Scan(const WildcardSet& set) : set_(set) { reach(0, 0); }

  /// False if neither this piece nor one that it ends with can lead anywhere new, since no stage
  /// has been reached since it last began.
  bool on_piece(std::uint32_t piece, std::size_t end) {
    const std::size_t start = end - set_.nodes_[piece].length;
    const auto [entry, is_first] = sightings_.try_emplace(piece);
    Sighting& last = entry->second;
    if (!is_first && last.start >= last_reached_at_) return false;
    last.start = start;
    // Pieces must not overlap, so only the stages that were reached before this one began go on.
    for (std::size_t& i = last.wide_tried; i < wide_.size() && wide_[i].since <= start; ++i) {
      const auto next = set_.steps_.find({wide_[i].stage, piece});
      if (next != set_.steps_.end()) reach(next->second, end);
    }
    end_waits(piece, start, end);
    return true;
  }

  Ids finish() && {
    std::ranges::sort(found_);
    return std::move(found_);
  }

 private:
  struct Wait {
    std::size_t since;
    std::uint32_t stage;
  };
  struct Sighting {
    std::size_t start = 0;
    std::size_t wide_tried = 0;
  };

  void end_waits(std::uint32_t piece, std::size_t start, std::size_t end) {
    const auto waiting = waiting_.find(piece);
    if (waiting == waiting_.end()) return;
    // Reaching a stage changes the map, so the due ones come out first.
    std::vector<Wait>& waits = waiting->second;
    const auto rest = std::ranges::upper_bound(waits, start, {}, &Wait::since);
    const std::vector<Wait> due(waits.begin(), rest);
    waits.erase(waits.begin(), rest);
    if (waits.empty()) waiting_.erase(waiting);
    for (const Wait& wait : due) reach(wait.stage, end);
  }

  void reach(std::uint32_t stage, std::size_t position) {
    last_reached_at_ = position;
    const auto& [next, completes] = set_.stages_[stage];
    if (completes != none) found_.push_back(completes);
    constexpr std::size_t most_listed = 4;
    if (next.size() > most_listed) return wide_.push_back({position, stage});
    for (const auto& [piece, further] : next) waiting_[piece].push_back({position, further});
  }

  const WildcardSet& set_;
  /// Stages with too many ways on to list them all. Each piece that is found is looked up instead.
  absl::InlinedVector<Wait, 2> wide_;
  absl::flat_hash_map<std::uint32_t, Sighting> sightings_;
  std::size_t last_reached_at_ = 0;
  /// By the piece that they wait for, oldest first.
  absl::flat_hash_map<std::uint32_t, std::vector<Wait>> waiting_;
  Ids found_;
};

WildcardSet::Id WildcardSet::add(std::string_view pattern) {
  std::u16string marked(1, text_start);
  for (const char byte : pattern) marked += static_cast<unsigned char>(byte);
  marked += text_end;

  std::uint32_t stage = 0;
  for (std::u16string_view rest = marked; !rest.empty();) {
    const std::u16string_view text = rest.substr(0, rest.find(u'*'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    // Every text has its two ends.
    if (text.empty() || (text.size() == 1 && text[0] >= text_start)) continue;
    const std::uint32_t piece = add_piece(text);
    const auto [known, is_new] =
        steps_.try_emplace({stage, piece}, static_cast<std::uint32_t>(stages_.size()));
    if (is_new) {
      stages_[stage].next.emplace_back(piece, known->second);
      stages_.emplace_back();
    }
    stage = known->second;
  }
  Id& id = stages_[stage].completes;
  if (id == none) id = size_++;
  return id;
}

std::uint32_t WildcardSet::add_piece(std::u16string_view piece) {
  std::uint32_t node = 0;
  for (const Symbol symbol : piece) {
    std::uint32_t next = child(node, symbol);
    if (next == none) {
      next = static_cast<std::uint32_t>(nodes_.size());
      nodes_[node].next.emplace_back(symbol, next);
      nodes_.push_back({.length = nodes_[node].length + 1});
    }
    node = next;
  }
  return nodes_[node].piece = node;
}

void WildcardSet::compile() {
  // Shorter nodes first, since each falls back to a shorter one.
  for (std::deque<std::uint32_t> queue{0}; !queue.empty(); queue.pop_front()) {
    const std::uint32_t parent = queue.front();
    for (const auto& [symbol, number] : nodes_[parent].next) {
      Node& node = nodes_[number];
      if (parent != 0) node.fallback = advance(nodes_[parent].fallback, symbol);
      if (node.piece == none) node.piece = nodes_[node.fallback].piece;
      queue.push_back(number);
    }
  }
}

WildcardSet::Ids WildcardSet::fitting(std::string_view text) const {
  Scan scan(*this);
  std::uint32_t node = 0;
  std::size_t position = 0;
  const auto read = [&](Symbol symbol) {
    node = advance(node, symbol);
    ++position;
    std::uint32_t piece = nodes_[node].piece;
    while (piece != none && scan.on_piece(piece, position))
      piece = nodes_[nodes_[piece].fallback].piece;
  };
  read(text_start);
  for (const char byte : text) read(static_cast<unsigned char>(byte));
  read(text_end);
  return std::move(scan).finish();
}

std::uint32_t WildcardSet::child(std::uint32_t node, Symbol symbol) const {
  for (const auto& [label, next] : nodes_[node].next) {
    if (label == symbol) return next;
  }
  return none;
}

std::uint32_t WildcardSet::advance(std::uint32_t node, Symbol symbol) const {
  for (;; node = nodes_[node].fallback) {
    if (const std::uint32_t next = child(node, symbol); next != none) return next;
    if (node == 0) return 0;
  }
}

}  // namespace ratewell
