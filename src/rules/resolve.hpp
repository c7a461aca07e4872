#pragma once

#include <cstddef>
#include <vector>

#include "base/result.hpp"
#include "ratewell/decision.hpp"
#include "ratewell/request.hpp"
#include "rules/rule_set.hpp"
#include "rules/subject.hpp"
#include "store/store.hpp"

namespace ratewell {

/// The name that a caller's own limit has in the store. No rule can take it.
inline constexpr std::string_view callers_limit = "@caller";

/// The limits that matched a request but could not name its subject.
struct Unjudged {
  /// A limit with `on_missing: deny`.
  struct Denial {
    /// How many charges come before it in the order of the rules.
    std::size_t position;
    const Limit* limit;
    std::string missing;
  };

  std::vector<SkippedLimit> skipped;
  std::vector<Denial> denials;
};

/// Gives `job`, whose operation is set, a charge for each limit that applies to the request.
/// The charges and the result point into `rules`.
Result<Unjudged> resolve(const RuleSet& rules, const Digester& digest, const Request& request,
                         Job& job);

}  // namespace ratewell
