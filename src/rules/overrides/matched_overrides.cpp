#include "rules/overrides/matched_overrides.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "rules/overrides/selectors.hpp"

namespace ratewell {
namespace {

bool holds_now_at(const OverrideRecord& record, Time now, const std::optional<IpAddress>& ip) {
  const auto& range = record.whom.range;
  return record.ends > now && (!range || (ip && range->contains(*ip)));
}

/// The greater wins.
auto rank_of(const OverrideRecord& record) {
  const Selector& whom = record.whom;
  return std::tuple(record.action == OverrideAction::exempt, whom.attribute_count(),
                    whom.range ? whom.range->prefix() : -1, record.created);
}

}  // namespace

bool counts_by(const Limit& limit, const Selector& whom) {
  const auto is_named = [&](const std::string& name) {
    return (whom.range && name == "ip") || std::ranges::binary_search(whom.names, name);
  };
  return limit.falls_back_to_all ||
         std::ranges::any_of(limit.per, [&](const AttributeChoice& names) {
           return std::ranges::any_of(names, is_named);
         });
}

void MatchedOverrides::find(const OverrideTable& table, const Attributes& attributes,
                            int ipv6_prefix) {
  const auto subject_of = [&](std::span<const std::string> names, Folding folding) {
    return subject_to_compare(
        names, [&](std::string_view name) { return attributes[name]; }, folding, ipv6_prefix);
  };
  OverrideCandidates candidates;
  table.find(
      attributes.ip(),
      [&](std::span<const std::string> names) {
        const auto folded = subject_of(names, Folding::folded);
        return folded ? std::optional(hint_of(*folded, table)) : std::nullopt;
      },
      candidates);
  if (candidates.empty()) return;

  now_ = table.now();
  for (SharedOverride& record : candidates) {
    const Selector& whom = record->whom;
    if (!holds_now_at(*record, now_, attributes.ip())) continue;
    const auto has = [&](const Digest& wanted, Folding folding) {
      const auto subject = subject_of(whom.names, folding);
      return subject && table.digest(*subject) == wanted;
    };
    const bool is_exact = whom.names.empty() || has(whom.values.exact, Folding::none);
    if (is_exact || has(whom.values.folded, Folding::folded))
      matches_.push_back({std::move(record), is_exact});
  }
}

MatchedOverrides::MatchedOverrides(const OverrideTable& table, const Selector& subject,
                                   std::span<const Selector> parts)
    : now_(table.now()) {
  const auto values_of = [&](std::span<const std::string> names) -> const ValueDigests* {
    if (std::ranges::equal(names, subject.names)) return &subject.values;
    const auto part = std::ranges::find_if(
        parts, [&](const Selector& each) { return std::ranges::equal(names, each.names); });
    return part != parts.end() ? &part->values : nullptr;
  };
  const auto ip = subject.range ? std::optional(subject.range->base()) : std::nullopt;
  OverrideCandidates candidates;
  table.find(
      ip,
      [&](std::span<const std::string> names) {
        const ValueDigests* values = values_of(names);
        return values != nullptr ? std::optional(values->hint) : std::nullopt;
      },
      candidates);
  for (SharedOverride& record : candidates) {
    const Selector& whom = record->whom;
    const ValueDigests* values = whom.names.empty() ? &whom.values : values_of(whom.names);
    if (!holds_now_at(*record, now_, ip) || values == nullptr ||
        values->folded != whom.values.folded)
      continue;
    const bool is_exact = values->exact == whom.values.exact;
    matches_.push_back({std::move(record), is_exact});
  }
}

std::vector<SharedOverride> MatchedOverrides::all_under(const Limit& limit) const {
  std::vector<SharedOverride> all;
  for (const Match& match : matches_) {
    if (match.holds_under(limit)) all.push_back(match.record);
  }
  return all;
}

bool MatchedOverrides::Match::holds_under(const Limit& limit) const {
  if (!is_exact && !limit.ignore_case) return false;
  return record->limit.empty() ? counts_by(limit, record->whom) : record->limit == limit.name;
}

Block MatchedOverrides::block_by(const SharedOverride& record) const {
  Block block{record, std::nullopt, record->limit.empty()};
  if (record->ends != never_ends) block.wait = std::chrono::ceil<Millis>(record->ends - now_);
  return block;
}

Block MatchedOverrides::total_block() const {
  Block block;
  for (const auto& [record, is_exact] : matches_) {
    if (record->action == OverrideAction::block && record->limit.empty() && is_exact)
      block.merge(block_by(record));
  }
  return block;
}

Block MatchedOverrides::block_under(const Limit& limit) const {
  Block block;
  for (const Match& match : matches_) {
    if (match.record->action == OverrideAction::block && match.holds_under(limit))
      block.merge(block_by(match.record));
  }
  return block;
}

const OverrideRecord* MatchedOverrides::exception_under(const Limit& limit) const {
  const OverrideRecord* winner = nullptr;
  for (const Match& match : matches_) {
    if (match.record->action == OverrideAction::block || !match.holds_under(limit)) continue;
    if (winner == nullptr || rank_of(*match.record) > rank_of(*winner)) winner = match.record.get();
  }
  return winner;
}

}  // namespace ratewell
