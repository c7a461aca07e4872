#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "algorithms/quota.hpp"
#include "ratewell/options.hpp"
#include "rules/condition.hpp"

namespace ratewell {

inline constexpr std::size_t max_limits = 10'000;
inline constexpr int default_ipv6_prefix = 64;

enum class OnMissing : std::uint8_t { skip, deny, share };

/// One item of `per`: attribute names, of which the first that the request has is used.
using Fallbacks = std::vector<std::string>;

/// As messages show it: "api_key | ip".
std::string describe(const Fallbacks& names);

struct Limit {
  std::string name;
  Quota quota;
  std::vector<Fallbacks> per{};
  /// With `per` missing, the subject is all the request's attributes. Only `--rate` sets this.
  bool falls_back_to_all = false;
  OnMissing on_missing = OnMissing::skip;
  std::optional<OnStoreFailure> on_store_failure{};
  std::vector<Condition> match{};
  std::vector<Condition> unless{};
};

/// Limits with unique names, in file order. Immutable.
class RuleSet {
 public:
  RuleSet() = default;
  RuleSet(std::vector<Limit> limits, int ipv6_prefix);

  /// The single limit that `--rate` stands for.
  static RuleSet of_one(const Quota& quota);

  [[nodiscard]] const std::vector<Limit>& limits() const { return limits_; }
  [[nodiscard]] const Limit* find(const std::string& name) const;
  [[nodiscard]] int ipv6_prefix() const { return ipv6_prefix_; }

 private:
  std::vector<Limit> limits_;
  absl::flat_hash_map<std::string, std::size_t> positions_;
  int ipv6_prefix_ = default_ipv6_prefix;
};

}  // namespace ratewell
