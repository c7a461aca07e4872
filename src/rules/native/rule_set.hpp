#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "algorithms/lockout.hpp"
#include "algorithms/quota.hpp"
#include "base/stable_hash.hpp"
#include "base/text.hpp"
#include "ratewell/options.hpp"
#include "rules/native/condition.hpp"
#include "rules/native/match_index.hpp"

namespace ratewell {

inline constexpr std::size_t max_limits = 10'000;
inline constexpr int default_ipv6_prefix = 64;

enum class OnMissing : std::uint8_t { skip, deny, share };

/// One item of `per`: attribute names, of which the first that the request has is used.
using AttributeChoice = std::vector<std::string>;

/// As messages show it: "api_key | ip".
std::string describe(const AttributeChoice& names);

struct FileOverride {
  std::vector<Condition> match;
  Quota quota;
  std::optional<Amount> burst;
};

/// The request's own cost, a fixed one, or the name of the attribute that holds it.
using CostSource = std::variant<std::monostate, Amount, std::string>;

struct Limit {
  std::string name;
  Quota quota;
  /// As the file gives it. Without one, a bucket's capacity follows its count.
  std::optional<Amount> burst{};
  /// The attributes that hold a subject's own count and anchor. Empty for none.
  std::string count_from{};
  std::string anchor_from{};
  std::vector<AttributeChoice> per{};
  /// With `per` missing, the subject is all the request's attributes. Only `--rate` sets this.
  bool falls_back_to_all = false;
  bool ignore_case = false;
  bool shadow = false;
  OnMissing on_missing = OnMissing::skip;
  std::optional<OnStoreFailure> on_store_failure{};
  CostSource cost{};
  std::optional<LockoutPolicy> lockout{};
  std::vector<Condition> match{};
  std::vector<Condition> unless{};
  std::vector<FileOverride> overrides{};
  MatchIndex override_index{};

  /// Null if none applies.
  [[nodiscard]] const FileOverride* override_for(const Attributes& attributes) const;
  [[nodiscard]] std::set<std::string> attributes_read() const;
};

/// For people: "5/minute sliding_log, per ip".
std::string describe(const Limit& limit);

/// Limits with unique names, in file order. Immutable.
class RuleSet {
 public:
  RuleSet() = default;
  RuleSet(std::vector<Limit> limits, int ipv6_prefix,
          std::set<std::string, std::less<>> shown = {});

  /// The single limit that `--rate` stands for.
  static RuleSet of_one(const Quota& quota);

  [[nodiscard]] const std::vector<Limit>& limits() const { return limits_; }
  [[nodiscard]] const Limit* find(const std::string& name) const;
  [[nodiscard]] const MatchIndex& index() const { return index_; }
  /// Whether any limit looks at the attribute with this lower-case name.
  [[nodiscard]] bool reads(std::string_view attribute) const {
    return readers_.contains(for_abseil(attribute));
  }
  [[nodiscard]] bool reads_headers() const { return reads_headers_; }
  [[nodiscard]] bool reads_query() const { return reads_query_; }
  /// Whether the attribute could change the verdict on a request that has `others`.
  [[nodiscard]] bool depends_on(const std::string& attribute, const Attributes& others) const;
  /// What is valid and still unlikely to work.
  [[nodiscard]] std::optional<std::string> warning() const;
  /// Whether the file says that this attribute's values are no secret.
  [[nodiscard]] bool shows(std::string_view attribute) const { return shown_.contains(attribute); }

  [[nodiscard]] int ipv6_prefix() const { return ipv6_prefix_; }

  /// A hash of what it was made from, by which servers compare their rules.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  RuleSet made_from(std::string_view source) && {
    version_ = stable_hash(source);
    return std::move(*this);
  }

 private:
  std::vector<Limit> limits_;
  absl::flat_hash_map<std::string, std::size_t> positions_;
  MatchIndex index_;
  /// The positions of the limits that read each attribute.
  absl::flat_hash_map<std::string, std::vector<std::size_t>> readers_;
  bool reads_headers_ = false;
  bool reads_query_ = false;
  int ipv6_prefix_ = default_ipv6_prefix;
  std::uint64_t version_ = 0;
  std::set<std::string, std::less<>> shown_;
};

/// Suggests the name that was meant.
Failed no_such_limit(std::string_view name, const RuleSet& rules);

/// For people: "method=GET|HEAD api_key=***". It is short, and without the patterns that may be
/// someone's key.
std::string masked_text(const std::vector<Condition>& conditions, const RuleSet& rules);

}  // namespace ratewell
