#pragma once

#include <string>
#include <string_view>

#include "model/subject.hpp"
#include "rules/native/rule_set.hpp"

namespace ratewell {

/// Its names and values, as its request had them.
std::vector<Subject::Part> attributes_of(const Subject& subject, std::string_view state_name);

enum class Masking : std::uint8_t {
  /// Leaves addresses, and a few characters of other values.
  hints,
  /// Leaves only what the rules show.
  whole,
};

/// A subject as operators see it: `name=value` pairs, in one readable line. All but a hint of a
/// value is masked, unless it is an address or the rules show its attribute. Where anything is left
/// out, the start of the digest follows, so that two subjects do not look alike.
std::string label_of(const Subject& subject, const Digest& digest, std::string_view state_name,
                     const RuleSet& rules, Masking masking = Masking::hints);

}  // namespace ratewell
