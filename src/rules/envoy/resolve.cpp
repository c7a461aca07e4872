#include "rules/envoy/resolve.hpp"

#include <algorithm>
#include <string>

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "model/state_id.hpp"
#include "rules/native/resolve.hpp"
#include "rules/overrides/matched_overrides.hpp"
#include "rules/request/canonical.hpp"

namespace ratewell::envoy {
namespace {

constexpr std::size_t max_descriptors = 256;

MaybeFailed check_ranges(const DescriptorRequest& asked) {
  if (asked.domain.empty()) return bad_request("the domain must not be empty");
  if (asked.descriptors.empty() || asked.descriptors.size() > max_descriptors) {
    return bad_request(fmt::format("a request has 1 to {} descriptors", max_descriptors));
  }
  for (const Descriptor& descriptor : asked.descriptors) {
    if (descriptor.entries.size() >= max_attributes - 1) return too_many_attributes();
    if (descriptor.cost > max_amount)
      return bad_request(fmt::format("hits_addend is at most {}", max_amount));
  }
  return std::nullopt;
}

/// A descriptor as a request under our own rules.
Request as_request(const DescriptorRequest& asked, const Descriptor& descriptor) {
  Request request{.attributes = {{"domain", std::string(asked.domain)}},
                  .cost = descriptor.cost,
                  .max_delay = asked.max_delay};
  const auto value_of = [&](std::string_view name) {
    const auto found = std::ranges::find(request.attributes, name, &Attribute::name);
    return found == request.attributes.end() ? nullptr : &found->value;
  };
  for (const auto& [key, value] : descriptor.entries) {
    // Envoy's actions often repeat a key, such as generic_key.
    const std::string plain = as_plain_name(key);
    std::string name = plain;
    for (int count = 2; value_of(name) != nullptr; ++count)
      name = fmt::format("{}.{}", plain, count);
    request.attributes.push_back({std::move(name), std::string(value)});
  }
  const std::string* address = value_of("remote_address");
  if (address != nullptr && value_of("ip") == nullptr && IpAddress::parse(*address)) {
    request.attributes.push_back({"ip", *address});
  }
  return request;
}

class DescriptorResolver {
 public:
  DescriptorResolver(const Digester& digest, const DescriptorRequest& asked, Settings settings)
      : digest_(digest), asked_(asked), settings_(settings) {
    result_.matches.resize(asked.descriptors.size());
  }

  void block_addresses(const OverrideTable& overrides, int ipv6_prefix) {
    for (const Descriptor& descriptor : asked_.descriptors) {
      for (const auto& [key, value] : descriptor.entries) {
        if (key != "remote_address") continue;
        const Request request{.attributes = {{"ip", std::string(value)}}};
        if (Attributes address; !address.read(request))
          result_.plan.block.merge(
              MatchedOverrides(&overrides, address, ipv6_prefix).total_block());
      }
    }
  }

  Resolution by_config(const Node& domain) && {
    std::vector<Found> found;
    absl::flat_hash_set<std::string_view> replaced;
    for (const Descriptor& descriptor : asked_.descriptors) {
      const Rule* rule =
          found.emplace_back(walk(descriptor.own_limit ? nullptr : &domain, descriptor)).rule;
      if (rule != nullptr) replaced.insert(rule->replaces.begin(), rule->replaces.end());
    }
    for (std::size_t i = 0; i < found.size(); ++i) {
      const auto& [rule, subject] = found[i];
      if (add_own_limit(i) || rule == nullptr) continue;
      result_.matches[i].is_unlimited = !rule->quota;
      result_.matches[i].given_name = rule->given_name;
      if (!rule->quota || replaced.contains(rule->given_name)) continue;
      PlannedCharge planned = plan_for(i, *rule->quota, subject, rule->shown_name, rule->role);
      if (!rule->charges_after || rule->role == Role::shadow) {
        allow_for_reports(i, planned);
      } else if (asked_.descriptors[i].cost > 0) {
        planned.role = Role::spent;
      }
      add(i, std::move(planned), Repeat::adds);
    }
    return std::move(result_);
  }

  Result<Resolution> by_rules(const RuleSet& rules, const OverrideTable* overrides) && {
    std::vector<std::pair<std::size_t, PlannedCharge>> lacking;
    for (std::size_t i = 0; i < asked_.descriptors.size() && !rules.limits().empty(); ++i) {
      if (add_own_limit(i)) continue;
      Plan plan;
      const Request request = as_request(asked_, asked_.descriptors[i]);
      if (auto failure =
              ratewell::resolve(rules, digest_, Operation::check, request, plan, overrides)) {
        return *failure;
      }
      result_.plan.block.merge(plan.block);
      for (PlannedCharge& planned : plan.charges) {
        // The descriptors describe one request, so a limit that several of them reach counts it
        // once.
        if (planned.missing.empty()) {
          add(i, std::move(planned), Repeat::is_same_use);
        } else {
          lacking.emplace_back(i, std::move(planned));
        }
      }
      if (result_.plan.charges.size() > max_plan_charges) return too_many_limits();
      std::ranges::move(plan.skipped, std::back_inserter(result_.plan.skipped));
    }
    // A limit that lacks an attribute in one descriptor may still be judged by another.
    absl::flat_hash_set<std::string> judged;
    for (const PlannedCharge& planned : result_.plan.charges) judged.emplace(planned.charge.name);
    for (auto& [i, planned] : lacking) {
      if (judged.emplace(planned.charge.name).second)
        add(i, std::move(planned), Repeat::is_same_use);
    }
    if (result_.plan.charges.size() > max_plan_charges) return too_many_limits();
    std::erase_if(result_.plan.skipped,
                  [&](const SkippedLimit& each) { return !judged.insert(each.name).second; });
    return std::move(result_);
  }

 private:
  enum class Repeat : std::uint8_t { adds, is_same_use };

  struct Found {
    const Rule* rule;
    Subject subject;
  };

  /// Entry by entry, with no backtracking. The rule must be on the node that the last one reaches.
  [[nodiscard]] Found walk(const Node* node, const Descriptor& descriptor) const {
    Subject subject;
    subject.add("domain", asked_.domain);
    for (const auto& [key, value] : descriptor.entries) {
      if (node != nullptr) node = node->child(key, value);
      subject.add("key", key);
      node != nullptr && node->shares_threshold ? subject.add("pattern", node->value)
                                                : subject.add("value", value);
    }
    return {node != nullptr && node->rule ? &*node->rule : nullptr, std::move(subject)};
  }

  [[nodiscard]] PlannedCharge plan_for(std::size_t i, const Quota& quota, const Subject& subject,
                                       std::string_view name, Role role) const {
    // The state is keyed by the descriptor alone, so naming or moving a rule keeps its counts.
    PlannedCharge planned({state_name, {}, {quota, asked_.descriptors[i].cost, asked_.max_delay}},
                          name, role);
    planned.subject = subject;
    planned.compute_digest(digest_);
    return planned;
  }

  /// Any hits may be a report of usage, which later looks must count even if it is refused.
  void allow_for_reports(std::size_t i, PlannedCharge& planned) const {
    const Descriptor& descriptor = asked_.descriptors[i];
    if (descriptor.is_refund) return;
    if (descriptor.cost == 0 && planned.role == Role::enforced) planned.role = Role::look;
    // Most requests have one hit, and a flood of them must not write to the store each time.
    planned.refused_hits = RefusedHits::first_when_full;
    if (descriptor.cost > 1)
      planned.refused_hits =
          settings_.spares_limits_with_room ? RefusedHits::over_limit : RefusedHits::all;
  }

  bool add_own_limit(std::size_t i) {
    const Descriptor& descriptor = asked_.descriptors[i];
    if (!descriptor.own_limit) return false;
    result_.matches[i].given_name = "";
    PlannedCharge planned =
        plan_for(i, settings_.aligned(*descriptor.own_limit), walk(nullptr, descriptor).subject,
                 descriptors_own_limit, settings_.role_of(Role::enforced));
    allow_for_reports(i, planned);
    add(i, std::move(planned), Repeat::adds);
    return true;
  }

  void add(std::size_t i, PlannedCharge planned, Repeat repeat) {
    if (asked_.descriptors[i].is_refund) planned.role = Role::refunded;
    auto& charges = result_.plan.charges;
    const auto [entry, is_new] = positions_.try_emplace(
        std::pair(StateId::of(planned.charge), planned.role), charges.size());
    result_.matches[i].charges.push_back(entry->second);
    if (is_new) return charges.push_back(std::move(planned));

    PlannedCharge& merged = charges[entry->second];
    merged.is_blocked |= planned.is_blocked;
    merged.refused_hits = std::max(merged.refused_hits, planned.refused_hits);
    Demand& earlier = merged.charge.demand;
    const Demand& later = planned.charge.demand;
    earlier.cost = repeat == Repeat::adds ? std::min(earlier.cost + later.cost, max_amount + 1)
                                          : std::max(earlier.cost, later.cost);
    if (later.quota.capacity < earlier.quota.capacity) earlier.quota = later.quota;
  }

  const Digester& digest_;
  const DescriptorRequest& asked_;
  Settings settings_;
  Resolution result_;
  absl::flat_hash_map<std::pair<StateId, Role>, std::size_t> positions_;
};

}  // namespace

Result<Resolution> resolve(const Config& config, const RuleSet& rules, const Digester& digest,
                           const DescriptorRequest& asked, const OverrideTable* overrides) {
  if (auto failure = check_ranges(asked)) return *failure;
  const auto domain = config.domains.find(for_abseil(asked.domain));
  const bool is_configured = domain != config.domains.end();
  DescriptorResolver resolver(digest, asked, is_configured ? config.settings : Settings());
  if (overrides != nullptr && !overrides->is_empty())
    resolver.block_addresses(*overrides, rules.ipv6_prefix());
  if (is_configured) return std::move(resolver).by_config(domain->second);
  return std::move(resolver).by_rules(rules, overrides);
}

}  // namespace ratewell::envoy
