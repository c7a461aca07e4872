#pragma once

#include <cstddef>
#include <forward_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "base/ip_address.hpp"
#include "base/result.hpp"
#include "base/wildcard_set.hpp"
#include "ratewell/request.hpp"

namespace ratewell {

inline constexpr std::size_t max_attributes = 64;
inline constexpr std::size_t max_value_bytes = std::size_t{8} * 1024;

Failed too_many_attributes();

/// A request's attributes, validated and in canonical form. None is empty.
class Attributes {
 public:
  struct Entry {
    std::string_view name;
    std::string_view value;
  };

  /// Call it once. What needs no change is not copied, so the request must outlive this.
  MaybeFailed read(const Request& request);

  /// Empty if the attribute is missing. A path has its dot segments resolved.
  [[nodiscard]] std::string_view operator[](std::string_view name) const {
    for (const Entry& entry : sorted_) {
      if (entry.name == name) return entry.value;
    }
    return {};
  }
  [[nodiscard]] std::span<const Entry> all() const { return sorted_; }

  [[nodiscard]] const std::optional<IpAddress>& ip() const { return ip_; }
  /// What else routers may take the path for.
  [[nodiscard]] const std::vector<std::string>& other_paths() const { return other_paths_; }
  /// The patterns that one of these values fits. It is worked out once, however many rules ask.
  [[nodiscard]] const WildcardSet::Ids& fitting(const WildcardSet& patterns,
                                                std::string_view value) const;

 private:
  MaybeFailed add(std::string_view name, std::string_view value);
  std::string_view canonical_value(std::string_view name, std::string_view value);
  /// The canonical text, which is mostly the given one.
  std::string_view keep(std::string canonical, std::string_view given);

  absl::InlinedVector<Entry, 8> sorted_;
  std::optional<IpAddress> ip_;
  std::vector<std::string> other_paths_;
  std::forward_list<std::string> changed_;

  struct Scanned {
    const WildcardSet* patterns;
    const char* value;
    WildcardSet::Ids fitting;
  };
  mutable std::forward_list<Scanned> scanned_;
};

}  // namespace ratewell
