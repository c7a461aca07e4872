#include "rules/subject_label.hpp"

#include <span>

#include <fmt/format.h>

#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "rules/envoy/resolve.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell {
namespace {

/// A value may be a key, so a short one shows at most its first character.
std::string masked(std::string_view value) {
  const auto hint = [](std::string_view part) { return printable(part) == part ? part : ""; };
  return fmt::format("{}***{}", hint(value.substr(0, value.size() >= 5 ? 1 : 0)),
                     hint(value.size() >= 16 ? value.substr(value.size() - 3) : ""));
}

bool is_address(std::string_view name, std::string_view value) {
  return (name == "ip" || name == "remote_address") && IpAddress::parse(value);
}

}  // namespace

std::vector<Subject::Part> attributes_of(const Subject& subject, std::string_view state_name) {
  if (state_name != envoy::state_name) return subject.parts();
  // Envoy's subject is the domain, and then each entry's key and value apart.
  std::vector<Subject::Part> entries;
  std::string_view entry_key;
  for (const auto& [name, value] : subject.parts()) {
    if (name == "key") entry_key = value;
    if (name != "key" && name != "domain") entries.push_back({entry_key, value});
  }
  return entries;
}

std::string label_of(const Subject& subject, const Digest& digest, std::string_view state_name,
                     const RuleSet& rules, Masking masking) {
  const bool hints = masking == Masking::hints;
  const Subject shorter = subject.abridged();
  bool is_whole = subject.bytes().size() < Subject::abridged_from;
  std::string text;
  for (const auto& [name, value] : attributes_of(shorter, state_name)) {
    const bool is_shown = (hints && is_address(name, value)) ||
                          (state_name == "@caller" && name == "name") ||
                          rules.shows(lower_case(name));
    is_whole = is_whole && is_shown;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", printable(name),
                        is_shown ? readable(value) : masked(hints ? value : ""));
  }
  if (text.empty()) return "everyone";
  return is_whole ? text
                  : fmt::format("{} #{:02x}", text, fmt::join(std::span(digest).first<4>(), ""));
}

}  // namespace ratewell
