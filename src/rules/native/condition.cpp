#include "rules/native/condition.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell {
namespace {

std::string canonical_pattern(std::string_view attribute, std::string_view text) {
  if (attribute == "path") return resolve_dot_segments(canonical_path(text));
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

bool fits_wildcard(std::string_view pattern, std::string_view text) {
  const std::size_t first = pattern.find('*');
  if (first == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  text.remove_prefix(first);
  pattern.remove_prefix(first + 1);
  // Taking each piece at its first occurrence leaves the most room for the rest: no backtracking.
  for (std::size_t star = pattern.find('*'); star != std::string_view::npos;
       star = pattern.find('*')) {
    const std::size_t at = text.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
  }
  return text.ends_with(pattern);
}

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
  exact_.insert(std::move(pattern));
  return std::nullopt;
}

bool Condition::holds(const Attributes& attributes, PathFit path_fit) const {
  const std::string_view value = attributes[attribute_];
  if (value.empty()) return false;
  if (attribute_ == "path") {
    const auto fits_too = [this](const std::string& other) { return fits(other); };
    return path_fit == PathFit::any_reading
               ? fits(value) || std::ranges::any_of(attributes.other_paths(), fits_too)
               : fits(value) && std::ranges::all_of(attributes.other_paths(), fits_too);
  }
  const auto& ip = attributes.ip();
  return fits(value) || (ip && ip->is_in_any(ranges_));
}

bool all_hold(const std::vector<Condition>& conditions, const Attributes& attributes,
              PathFit path_fit) {
  return std::ranges::all_of(
      conditions, [&](const Condition& each) { return each.holds(attributes, path_fit); });
}

bool Condition::fits(std::string_view value) const {
  return exact_.contains(for_abseil(value)) ||
         std::ranges::any_of(
             wildcards_, [&](const std::string& pattern) { return fits_wildcard(pattern, value); });
}

}  // namespace ratewell
