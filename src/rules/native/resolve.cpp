#include "rules/native/resolve.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/overrides/matched_overrides.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "rules/request/attributes.hpp"
#include "rules/request/canonical.hpp"
#include "rules/request/reservation.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

class Resolver {
 public:
  Resolver(const RuleSet& rules, const Digester& digest, const Request& request,
           const Attributes& attributes, Operation operation, Plan& plan,
           const OverrideTable* overrides, Unrecorded unrecorded)
      : rules_(rules),
        digest_(digest),
        request_(request),
        attributes_(attributes),
        operation_(operation),
        plan_(plan),
        overrides_(overrides, attributes, rules.ipv6_prefix()),
        unrecorded_(unrecorded),
        cost_(amends(operation) ? request.cost : request.cost.value_or(1)) {}

  MaybeFailed run() {
    if (!overrides_.empty() && decides(operation_)) plan_.block = overrides_.total_block();
    if (auto failure = choose_limits()) return failure;
    if (operation_ == Operation::reset && plan_.charges.size() > 1) {
      return bad_request("several limits apply; a reset needs 'limit' to name one");
    }
    return std::nullopt;
  }

 private:
  MaybeFailed choose_limits() {
    if (!request_.rate.empty()) return use_callers_limit();
    if (request_.burst || request_.algorithm) {
      return bad_request("'burst' and 'algorithm' are part of a caller's own limit; add 'rate'");
    }
    if (!request_.name.empty()) {
      return bad_request(
          "'name' is for a caller's own limit; add 'rate', or pick a rule by 'limit'");
    }
    if (rules_.limits().empty()) {
      return bad_request("there are no rules, so a request needs its own 'key' and 'rate'");
    }
    if (!request_.limit.empty()) return use_named_limit();
    for (const std::size_t position : rules_.index().candidates(attributes_)) {
      if (auto failure = consider(rules_.limits()[position])) return failure;
      if (plan_.charges.size() > max_plan_charges) return too_many_limits();
    }
    return std::nullopt;
  }

  MaybeFailed use_callers_limit() {
    if (!request_.limit.empty()) {
      return bad_request("'rate' brings a limit of its own, so it cannot go with 'limit'");
    }
    const std::string_view key = attributes_["key"];
    if (key.empty()) return bad_request("'rate' needs a 'key' that says whom to count");
    const auto quota = make_quota(request_.rate, request_.algorithm, request_.burst);
    if (!quota) return quota.failure();
    if (!request_.name.empty()) {
      if (auto failure = check_limit_name(request_.name)) return failure;
      plan_.callers_name = request_.name;
    }
    if (!overrides_.empty() && skips_exempt(request_.name.empty() ? callers_limit : request_.name,
                                            overrides_.exception_under(callers_limit_as_rule())))
      return std::nullopt;

    // No rule can have this name, so the state is apart from theirs.
    PlannedCharge& planned = plan_.charges.emplace_back(
        Charge{"@caller", {}, {*quota, cost_.value_or(0), request_.max_delay}}, callers_limit);
    planned.keeps_estimate = !cost_;
    planned.subject.add("key", network_in("key").value_or(std::string(key)));
    if (!request_.name.empty()) planned.subject.add("name", request_.name);
    planned.compute_digest(digest_);
    return std::nullopt;
  }

  /// What exemptions see of the caller's own limit. Middleware passes the address as its key.
  [[nodiscard]] Limit callers_limit_as_rule() const {
    const bool is_per_address =
        attributes_.ip() && IpAddress::parse(attributes_["key"]) == attributes_.ip();
    return {.name = "@caller", .quota = {}, .per = {{"key", is_per_address ? "ip" : "key"}}};
  }

  MaybeFailed use_named_limit() {
    const Limit* limit = rules_.find(request_.limit);
    if (limit == nullptr) return no_such_limit(request_.limit, rules_);
    if (const AttributeChoice* missing = first_missing(*limit)) {
      return bad_request(
          fmt::format("limit '{}' needs the attribute '{}'", limit->name, describe(*missing)));
    }
    return consider(*limit);
  }

  [[nodiscard]] bool applies(const Limit& limit) const {
    // A caller who names the limit need not repeat what would have selected it.
    const auto matches = [&](const Condition& condition) {
      return condition.holds(attributes_, PathFit::any_reading) ||
             (!request_.limit.empty() && attributes_[condition.attribute()].empty());
    };
    return std::ranges::all_of(limit.match, matches) &&
           (limit.unless.empty() || !all_hold(limit.unless, attributes_, PathFit::every_reading));
  }

  MaybeFailed consider(const Limit& limit) {
    if (!applies(limit)) return std::nullopt;
    if (overrides_.empty()) return plan_charge(limit, nullptr);

    const Block block = decides(operation_) ? overrides_.block_under(limit) : Block();
    plan_.block.merge(block);
    const OverrideRecord* exception = overrides_.exception_under(limit);
    if (!block.by && skips_exempt(limit.name, exception)) return std::nullopt;
    const std::size_t position = plan_.charges.size();
    auto failure = plan_charge(
        limit,
        exception != nullptr && exception->action == OverrideAction::rate ? exception : nullptr);
    if (block.by && position < plan_.charges.size()) plan_.charges[position].is_blocked = true;
    return failure;
  }

  /// What was reserved before an exemption must still end, and a reset is still wanted.
  bool skips_exempt(std::string_view name, const OverrideRecord* exception) {
    if (exception == nullptr || exception->action != OverrideAction::exempt) return false;
    if (operation_ == Operation::renew) plan_.is_exempt_renewal = true;
    if (amends(operation_) || operation_ == Operation::reset) return false;
    plan_.skipped.push_back({.name = std::string(name), .missing = "", .is_exempt = true});
    return true;
  }

  MaybeFailed plan_charge(const Limit& limit, const OverrideRecord* rate_override) {
    if (limit.quota.is_concurrent() && !reaches_slots()) {
      plan_.skipped.push_back({limit.name, std::string(missing_reservation)});
      return std::nullopt;
    }
    const AttributeChoice* missing = first_missing(limit);
    const OnMissing on_missing = missing != nullptr && std::ranges::any_of(*missing, unrecorded_)
                                     ? OnMissing::skip
                                     : limit.on_missing;
    if (missing != nullptr && on_missing != OnMissing::share) {
      if (on_missing == OnMissing::deny && decides(operation_)) {
        add(limit, limit.override_for(attributes_), 0).missing = describe(*missing);
      } else {
        plan_.skipped.push_back({limit.name, describe(*missing)});
      }
      return std::nullopt;
    }

    const bool keeps_estimate = amends(operation_) && !has_real_cost(limit);
    const auto cost = keeps_estimate ? Amount{0} : cost_of(limit);
    if (!cost) {
      const auto& name = std::get<std::string>(limit.cost);
      // A shadow limit must not turn a request away, even with an error.
      if (!limit.shadow && !(attributes_[name].empty() && unrecorded_(name))) return cost.failure();
      plan_.skipped.push_back({limit.name, name});
      return std::nullopt;
    }
    const FileOverride* chosen = limit.override_for(attributes_);
    PlannedCharge& planned = add(limit, chosen, *cost);
    if (missing == nullptr) write_subject(limit, planned.subject);
    planned.compute_digest(digest_);
    planned.keeps_estimate = keeps_estimate;
    if (limit.lockout && !amends(operation_)) planned.lockout = &*limit.lockout;
    const std::optional<Amount> burst = chosen != nullptr ? chosen->burst : limit.burst;
    const bool is_overridden = rate_override != nullptr && use_rate(*rate_override, burst);
    if (limit.count_from.empty() && limit.anchor_from.empty()) return std::nullopt;
    return use_own_numbers(limit, burst, is_overridden);
  }

  /// False if the rules have changed since, so that the rate no longer fits the last charge.
  bool use_rate(const OverrideRecord& rate_override, std::optional<Amount> burst) {
    Quota& quota = plan_.charges.back().charge.demand.quota;
    const auto overridden = overridden_quota(rate_override, quota, burst);
    if (overridden) quota = *overridden;
    return static_cast<bool>(overridden);
  }

  PlannedCharge& add(const Limit& limit, const FileOverride* chosen, Amount cost) {
    return plan_.charges.emplace_back(
        Charge{limit.name,
               {},
               {chosen != nullptr ? chosen->quota : limit.quota, cost, request_.max_delay},
               limit.on_store_failure},
        limit.name, limit.shadow ? Role::shadow : Role::enforced);
  }

  /// Gives the last charge the count and the anchor that the request has for it.
  MaybeFailed use_own_numbers(const Limit& limit, std::optional<Amount> burst, bool has_count) {
    Quota& quota = plan_.charges.back().charge.demand.quota;
    for (const std::string* name : {&limit.count_from, &limit.anchor_from}) {
      const std::string_view text = attributes_[*name];
      if (text.empty() || (has_count && name == &limit.count_from)) continue;
      const auto own = name == &limit.count_from ? with_count(quota, burst, *name, text)
                                                 : with_anchor(quota, *name, text);
      if (own) {
        quota = *own;
        continue;
      }
      if (!limit.shadow) return own.failure();
      plan_.charges.pop_back();
      plan_.skipped.push_back({limit.name, *name});
      break;
    }
    return std::nullopt;
  }

  /// A caller that will never settle must not take a slot.
  [[nodiscard]] bool reaches_slots() const {
    return !plan_.reservation.id.empty() || operation_ == Operation::peek ||
           operation_ == Operation::reset;
  }

  [[nodiscard]] bool has_real_cost(const Limit& limit) const {
    if (operation_ != Operation::settle || limit.quota.is_concurrent()) return false;
    if (cost_ == 0) return true;
    if (const auto* name = std::get_if<std::string>(&limit.cost))
      return !attributes_[*name].empty();
    return cost_ && std::holds_alternative<std::monostate>(limit.cost);
  }

  [[nodiscard]] Result<Amount> cost_of(const Limit& limit) const {
    if (operation_ == Operation::settle && cost_ == 0) return Amount{0};
    if (const auto* fixed = std::get_if<Amount>(&limit.cost)) return *fixed;
    const auto* name = std::get_if<std::string>(&limit.cost);
    if (name == nullptr || operation_ == Operation::reset) return cost_.value_or(1);
    if (!attributes_[*name].empty()) return parse_whole(*name, attributes_[*name], 0, max_amount);
    return bad_request(fmt::format(
        "limit '{}' takes its cost from the attribute '{}', which is missing", limit.name, *name));
  }

  [[nodiscard]] const std::string* first_present(const AttributeChoice& names) const {
    const auto found =
        std::ranges::find_if(names, [&](const auto& name) { return !attributes_[name].empty(); });
    return found == names.end() ? nullptr : &*found;
  }

  [[nodiscard]] const AttributeChoice* first_missing(const Limit& limit) const {
    if (limit.falls_back_to_all) return nullptr;
    const auto found = std::ranges::find_if(
        limit.per, [&](const AttributeChoice& names) { return first_present(names) == nullptr; });
    return found == limit.per.end() ? nullptr : &*found;
  }

  /// What to count by if the attribute is the client's address in IPv6's notation. One client has
  /// many such addresses, also where the application passes its address as the key.
  [[nodiscard]] std::optional<std::string> network_in(std::string_view name) const {
    const auto& ip = attributes_.ip();
    if (!ip || (name != "ip" && name != "key")) return std::nullopt;
    const std::string_view value = attributes_[name];
    if (std::ranges::count(value, ':') < 2 || IpAddress::parse(value) != ip) return std::nullopt;
    return (ip->is_v4() ? *ip : ip->masked(rules_.ipv6_prefix())).text();
  }

  void write_subject(const Limit& limit, Subject& subject) const {
    absl::InlinedVector<std::string_view, 4> names;
    for (const AttributeChoice& choice : limit.per) {
      if (const std::string* name = first_present(choice)) names.push_back(*name);
    }
    if (names.empty() && limit.falls_back_to_all) {
      for (const auto& attribute : attributes_.all()) names.push_back(attribute.name);
    }
    // Reordering `per` must not give anyone a fresh start.
    if (names.size() > 1) std::ranges::sort(names);

    for (const std::string_view name : names) {
      if (const auto network = network_in(name)) {
        subject.add(name, *network);
      } else if (limit.ignore_case) {
        subject.add(name, fold_case(attributes_[name]));
      } else {
        subject.add(name, attributes_[name]);
      }
    }
  }

  const RuleSet& rules_;
  const Digester& digest_;
  const Request& request_;
  const Attributes& attributes_;
  Operation operation_;
  Plan& plan_;
  MatchedOverrides overrides_;
  Unrecorded unrecorded_;
  std::optional<Amount> cost_;
};

}  // namespace

MaybeFailed resolve(const RuleSet& rules, const Digester& digest, Operation operation,
                    const Request& request, Plan& plan, const OverrideTable* overrides,
                    Unrecorded unrecorded) {
  if (request.cost && (*request.cost < 0 || *request.cost > max_amount)) {
    return parse_cost(std::to_string(*request.cost)).failure();
  }
  if (auto failure = plan_reservation(operation, request, digest, plan.reservation)) return failure;
  if (request.max_delay && (*request.max_delay < Millis::zero() ||
                            *request.max_delay > std::chrono::floor<Millis>(max_debt_time))) {
    return bad_request("max_delay must be from 0 to 20 years");
  }
  Attributes attributes;
  if (auto failure = attributes.read(request)) return failure;
  return Resolver(rules, digest, request, attributes, operation, plan, overrides, unrecorded).run();
}

}  // namespace ratewell
