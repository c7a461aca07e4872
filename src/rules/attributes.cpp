#include "rules/attributes.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/canonical.hpp"

namespace ratewell {

Failed too_many_attributes() {
  return bad_request(fmt::format("a request has at most {} attributes", max_attributes));
}

Result<Attributes> Attributes::of(const Request& request) {
  if (request.attributes.size() + (request.key.empty() ? 0 : 1) > max_attributes) {
    return too_many_attributes();
  }
  Attributes attributes;
  for (const Attribute& attribute : request.attributes) {
    if (auto failure = attributes.add(attribute.name, attribute.value)) return *failure;
  }
  if (!request.key.empty()) {
    if (auto failure = attributes.add("key", request.key)) return *failure;
  }

  auto& sorted = attributes.sorted_;
  std::ranges::sort(sorted, {}, &Attribute::name);
  // Which of two values counts is not ours to guess: a client may have planted one of them.
  const auto* repeated = std::ranges::adjacent_find(sorted, {}, &Attribute::name);
  if (repeated != sorted.end()) {
    return bad_request(fmt::format("attribute '{}' is given twice", repeated->name));
  }
  return attributes;
}

std::string_view Attributes::operator[](std::string_view name) const {
  const auto* found = std::ranges::find(sorted_, name, &Attribute::name);
  return found == sorted_.end() ? std::string_view() : found->value;
}

MaybeFailed Attributes::add(std::string_view name, std::string_view value) {
  auto plain_name = canonical_name(name);
  if (!plain_name) return plain_name.failure();
  if (value.size() > max_value_bytes) {
    return bad_request(
        fmt::format("attribute '{}' is longer than {} bytes", *plain_name, max_value_bytes));
  }
  if (value.empty()) return std::nullopt;
  auto plain_value = canonical_value(*plain_name, value);
  if (!plain_value) return plain_value.failure();
  if (!plain_value->empty()) sorted_.push_back({std::move(*plain_name), std::move(*plain_value)});
  return std::nullopt;
}

Result<std::string> Attributes::canonical_value(std::string_view name, std::string_view value) {
  if (name == "ip") {
    ip_ = IpAddress::parse(value);
    if (ip_) return ip_->text();
    return bad_request(fmt::format("attribute 'ip' must be an IP address, not {}", quote(value)));
  }
  if (name == "path") {
    other_paths_ = other_readings(value);
    return other_paths_.empty() ? canonical_path(value)
                                : resolve_dot_segments(other_paths_.front());
  }
  if (name == "host") return canonical_host(value);
  if (name == "method") return canonical_method(value);
  return std::string(value);
}

}  // namespace ratewell
