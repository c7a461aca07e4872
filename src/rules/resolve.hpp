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

/// The limits that matched a request and are no part of its all-or-nothing job.
struct Asides {
  /// A shadow limit, or one that denies the request for lack of an attribute, or both.
  struct Judged {
    /// How many of the job's charges come before it in the order of the rules.
    std::size_t position;
    Charge charge;
    bool shadow;
    std::string missing{};
  };

  std::vector<Judged> judged;
  std::vector<SkippedLimit> skipped;
};

/// Gives `job`, whose operation is set, a charge for each enforced limit that applies to the
/// request. The charges and the result point into `rules`.
Result<Asides> resolve(const RuleSet& rules, const Digester& digest, const Request& request,
                       Job& job);

}  // namespace ratewell
