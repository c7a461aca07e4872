#include "rules/native/condition.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell {
namespace {

std::string canonical_path_pattern(std::string_view text) {
  const std::string pattern = resolve_dot_segments(canonical_path(text));
  // The slash that a path gains would keep "*/admin" from covering "/admin".
  return trim(text).starts_with('*') && pattern.starts_with("/*") ? pattern.substr(1) : pattern;
}

std::string canonical_pattern(std::string_view attribute, std::string_view text) {
  if (attribute == "path") return canonical_path_pattern(text);
  if (attribute == "host") return canonical_host(text);
  if (attribute == "method") return canonical_method(text);
  if (attribute == "ip") return lower_case(trim(text));
  return std::string(text);
}

/// A pattern that could be put in canonical form, but would then not mean what it seems to.
const char* likely_mistake(std::string_view attribute, std::string_view text) {
  const auto has = [&](std::string_view marks) {
    return trim(text).find_first_of(marks) != std::string_view::npos;
  };
  if (attribute == "path" && has("?")) return "a path has no query; match on query.NAME for that";
  if (attribute == "method" && has(", |")) return "several methods go in a list, as in [GET, POST]";
  if (attribute == "host" && has("/, "))
    return "write a bare host, as in example.com, or a list of them";
  return nullptr;
}

}  // namespace

MaybeFailed Condition::add_pattern(std::string_view text) {
  if (const char* mistake = likely_mistake(attribute_, text)) return bad_request(mistake);
  patterns_.emplace_back(text);
  std::string pattern = canonical_pattern(attribute_, text);
  if (text.empty() || pattern.empty()) {
    return bad_request(
        fmt::format("the pattern for '{}' is empty and would match nothing; '*' matches any value",
                    attribute_));
  }
  if (pattern.find('*') != std::string::npos) {
    // A trailing slash is ignored, so "/api/*" covers "/api/", which is "/api".
    if (attribute_ == "path" && pattern.size() > 2 && pattern.ends_with("/*")) {
      wildcards_.push_back(pattern.substr(0, pattern.size() - 2));
    }
    wildcards_.push_back(std::move(pattern));
    return std::nullopt;
  }
  if (attribute_ == "ip") {
    const auto address =
        pattern.find('/') == std::string::npos ? IpAddress::parse(pattern) : std::nullopt;
    if (!address) {
      const auto range = IpRange::parse(pattern);
      if (!range) return range.failure();
      ranges_.push_back(*range);
      return std::nullopt;
    }
    pattern = address->text();
  }
  // Routers run a GET handler for HEAD too.
  if (attribute_ == "method" && pattern == "GET") exact_.insert("HEAD");
  exact_.insert(std::move(pattern));
  return std::nullopt;
}

bool Condition::holds(const Attributes& attributes, PathFit path_fit) const {
  const std::string_view value = attributes[attribute_];
  if (value.empty()) return false;
  if (attribute_ == "path") {
    const auto fits_too = [&](const std::string& other) { return fits(other, attributes); };
    return path_fit == PathFit::any_reading
               ? fits(value, attributes) || std::ranges::any_of(attributes.other_paths(), fits_too)
               : fits(value, attributes) && std::ranges::all_of(attributes.other_paths(), fits_too);
  }
  const auto& ip = attributes.ip();
  return fits(value, attributes) || (ip && ip->is_in_any(ranges_));
}

bool all_hold(const std::vector<Condition>& conditions, const Attributes& attributes,
              PathFit path_fit) {
  return std::ranges::all_of(
      conditions, [&](const Condition& each) { return each.holds(attributes, path_fit); });
}

void Condition::join(const std::shared_ptr<WildcardSet>& set) {
  for (const std::string& pattern : std::exchange(wildcards_, {}))
    wildcard_ids_.push_back(set->add(pattern));
  std::ranges::sort(wildcard_ids_);
  if (!wildcard_ids_.empty()) wildcard_set_ = set;
}

bool Condition::fits(std::string_view value, const Attributes& attributes) const {
  if (exact_.contains(for_abseil(value))) return true;
  if (!wildcard_set_) return false;
  // Either list may be long.
  const WildcardSet::Ids* fewer = &attributes.fitting(*wildcard_set_, value);
  const WildcardSet::Ids* more = &wildcard_ids_;
  if (fewer->size() > more->size()) std::swap(fewer, more);
  return std::ranges::any_of(*fewer,
                             [more](auto id) { return std::ranges::binary_search(*more, id); });
}

}  // namespace ratewell
