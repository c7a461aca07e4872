#include "rules/request/attributes.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell {

Failed too_many_attributes() {
  return bad_request(fmt::format("a request has at most {} attributes", max_attributes));
}

MaybeFailed Attributes::read(const Request& request) {
  if (request.attributes.size() + (request.key.empty() ? 0 : 1) > max_attributes) {
    return too_many_attributes();
  }
  for (const Attribute& attribute : request.attributes) {
    if (auto failure = add(attribute.name, attribute.value)) return failure;
  }
  if (!request.key.empty()) {
    if (auto failure = add("key", request.key)) return failure;
  }
  if (sorted_.size() < 2) return std::nullopt;

  std::ranges::sort(sorted_, {}, &Entry::name);
  // Which of two values counts is not ours to guess: a client may have planted one of them.
  const auto* repeated = std::ranges::adjacent_find(sorted_, {}, &Entry::name);
  if (repeated == sorted_.end()) return std::nullopt;
  return bad_request(fmt::format("attribute '{}' is given twice", repeated->name));
}

MaybeFailed Attributes::add(std::string_view name, std::string_view value) {
  if (!is_canonical_name(name)) {
    auto plain_name = canonical_name(name);
    if (!plain_name) return plain_name.failure();
    name = keep(std::move(*plain_name), name);
  }
  if (value.size() > max_value_bytes) {
    return bad_request(
        fmt::format("attribute '{}' is longer than {} bytes", name, max_value_bytes));
  }
  if (value.empty()) return std::nullopt;
  if (name == "ip") {
    ip_ = IpAddress::parse(value);
    if (!ip_) {
      return bad_request(fmt::format("attribute 'ip' must be an IP address, not {}", quote(value)));
    }
  }
  value = canonical_value(name, value);
  if (!value.empty()) sorted_.push_back({name, value});
  return std::nullopt;
}

std::string_view Attributes::canonical_value(std::string_view name, std::string_view value) {
  if (name == "ip" && ip_) {
    // An IPv4 address has one spelling.
    const auto is_plain = [](char c) { return c == '.' || (c >= '0' && c <= '9'); };
    return std::ranges::all_of(value, is_plain) ? value : keep(ip_->text(), value);
  }
  if (name == "path") {
    if (is_canonical_path(value)) return value;
    other_paths_ = other_readings(value);
    return keep(
        other_paths_.empty() ? canonical_path(value) : resolve_dot_segments(other_paths_.front()),
        value);
  }
  if (name == "host") return keep(canonical_host(value), value);
  if (name == "method") return keep(canonical_method(value), value);
  return value;
}

const WildcardSet::Ids& Attributes::fitting(const WildcardSet& patterns,
                                            std::string_view value) const {
  for (const Scanned& earlier : scanned_) {
    if (earlier.patterns == &patterns && earlier.value == value.data()) return earlier.fitting;
  }
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): only its address is compared
  scanned_.push_front({&patterns, value.data(), patterns.fitting(value)});
  return scanned_.front().fitting;
}

std::string_view Attributes::keep(std::string canonical, std::string_view given) {
  return canonical == given ? given : changed_.emplace_front(std::move(canonical));
}

}  // namespace ratewell
