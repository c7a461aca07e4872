#pragma once

#include <absl/container/inlined_vector.h>

#include "model/overrides/override_table.hpp"
#include "model/plan.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

/// The overrides in force whose attributes one request has.
class MatchedOverrides {
 public:
  /// With no table, there are none.
  MatchedOverrides(const OverrideTable* table, const Attributes& attributes, int ipv6_prefix) {
    if (table != nullptr && !table->is_empty()) find(*table, attributes, ipv6_prefix);
  }

  /// For a subject that is known only by digests: of all its attributes, and of each alone.
  MatchedOverrides(const OverrideTable& table, const Selector& subject,
                   std::span<const Selector> parts);

  [[nodiscard]] bool empty() const { return matches_.empty(); }

  /// What blocks the request whichever limits apply.
  [[nodiscard]] Block total_block() const;
  /// What blocks it because this limit applies.
  [[nodiscard]] Block block_under(const Limit& limit) const;
  /// The exemption or rate that wins under this limit, if there is one.
  [[nodiscard]] const OverrideRecord* exception_under(const Limit& limit) const;
  /// All that have a bearing under this limit.
  [[nodiscard]] std::vector<SharedOverride> all_under(const Limit& limit) const;

 private:
  struct Match {
    SharedOverride record;
    /// Otherwise its values match only when they are folded.
    bool is_exact;

    [[nodiscard]] bool holds_under(const Limit& limit) const;
  };

  void find(const OverrideTable& table, const Attributes& attributes, int ipv6_prefix);
  [[nodiscard]] Block block_by(const SharedOverride& record) const;

  absl::InlinedVector<Match, 2> matches_;
  Time now_;
};

/// Whether the limit counts by one of the selector's attributes.
bool counts_by(const Limit& limit, const Selector& whom);

}  // namespace ratewell
