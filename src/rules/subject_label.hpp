#pragma once

#include <string>
#include <string_view>

#include "model/subject.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

/// A subject as operators see it: `name=value` pairs in printable ASCII. All but a hint of a value
/// is masked, unless it is an address or the rules show its attribute. Where anything is left out,
/// the start of the digest follows, so that two subjects do not look alike.
std::string label_of(const Subject& subject, const Digest& digest, std::string_view state_name,
                     const RuleSet& rules);

}  // namespace ratewell
