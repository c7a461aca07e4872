#include "rules/resolve.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/attributes.hpp"
#include "rules/quota_spec.hpp"

namespace ratewell {
namespace {

class Resolver {
 public:
  Resolver(const RuleSet& rules, const Digester& digest, const Request& request,
           const Attributes& attributes, Job& job)
      : rules_(rules), digest_(digest), request_(request), attributes_(attributes), job_(job) {}

  Result<Unjudged> run() && {
    if (auto failure = choose_limits()) return *failure;
    if (job_.operation == Operation::reset && job_.charges.size() > 1) {
      return bad_request(
          fmt::format("several limits apply, such as '{}' and '{}'; a reset needs "
                      "'limit' to name one",
                      job_.charges[0].limit, job_.charges[1].limit));
    }
    return std::move(unjudged_);
  }

 private:
  MaybeFailed choose_limits() {
    if (!request_.rate.empty()) return use_callers_limit();
    if (request_.burst || request_.algorithm) {
      return bad_request("'burst' and 'algorithm' are part of a caller's own limit; add 'rate'");
    }
    if (rules_.limits().empty()) {
      return bad_request("there are no rules, so a request needs its own 'key' and 'rate'");
    }
    if (!request_.limit.empty()) return use_named_limit();
    for (const Limit& limit : rules_.limits()) {
      if (applies(limit)) use(limit);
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
    Subject subject;
    subject.add("key", key);
    job_.charges.push_back({callers_limit, digest_(subject), {*quota, request_.cost}});
    return std::nullopt;
  }

  MaybeFailed use_named_limit() {
    const Limit* limit = rules_.find(request_.limit);
    if (limit == nullptr) {
      std::vector<std::string_view> names;
      for (const Limit& known : rules_.limits()) names.push_back(known.name);
      return bad_request(fmt::format("no limit is named {}; {}", quote(request_.limit),
                                     suggest(request_.limit, names)));
    }
    if (const Fallbacks* missing = first_missing(*limit)) {
      return bad_request(
          fmt::format("limit '{}' needs the attribute '{}'", limit->name, describe(*missing)));
    }
    if (applies(*limit)) use(*limit);
    return std::nullopt;
  }

  [[nodiscard]] bool applies(const Limit& limit) const {
    // A caller who names the limit need not repeat what would have selected it.
    const auto matches = [&](const Condition& condition) {
      return condition.holds(attributes_, PathFit::either_way) ||
             (!request_.limit.empty() && attributes_[condition.attribute()].empty());
    };
    const auto exempts = [&](const Condition& condition) {
      return condition.holds(attributes_, PathFit::both_ways);
    };
    return std::ranges::all_of(limit.match, matches) &&
           (limit.unless.empty() || !std::ranges::all_of(limit.unless, exempts));
  }

  void use(const Limit& limit) {
    const Fallbacks* missing = first_missing(limit);
    if (missing == nullptr || limit.on_missing == OnMissing::share) {
      const Subject subject = missing == nullptr ? subject_of(limit) : Subject();
      job_.charges.push_back(
          {limit.name, digest_(subject), {limit.quota, request_.cost}, limit.on_store_failure});
    } else if (limit.on_missing == OnMissing::deny && decides(job_.operation)) {
      unjudged_.denials.push_back({job_.charges.size(), &limit, describe(*missing)});
    } else {
      unjudged_.skipped.push_back({limit.name, describe(*missing)});
    }
  }

  [[nodiscard]] const std::string* first_present(const Fallbacks& names) const {
    const auto found =
        std::ranges::find_if(names, [&](const auto& name) { return !attributes_[name].empty(); });
    return found == names.end() ? nullptr : &*found;
  }

  [[nodiscard]] const Fallbacks* first_missing(const Limit& limit) const {
    if (limit.falls_back_to_all) return nullptr;
    const auto found = std::ranges::find_if(
        limit.per, [&](const Fallbacks& names) { return first_present(names) == nullptr; });
    return found == limit.per.end() ? nullptr : &*found;
  }

  [[nodiscard]] Subject subject_of(const Limit& limit) const {
    absl::InlinedVector<std::string_view, 4> names;
    for (const Fallbacks& fallbacks : limit.per) {
      if (const std::string* name = first_present(fallbacks)) names.push_back(*name);
    }
    if (names.empty() && limit.falls_back_to_all) {
      for (const Attribute& attribute : attributes_.all()) names.push_back(attribute.name);
    }
    // Reordering `per` must not give anyone a fresh start.
    std::ranges::sort(names);

    Subject subject;
    const auto& ip = attributes_.ip();
    for (const std::string_view name : names) {
      if (name == "ip" && ip && !ip->is_v4()) {
        subject.add(name, ip->masked(rules_.ipv6_prefix()).text());
      } else {
        subject.add(name, attributes_[name]);
      }
    }
    return subject;
  }

  const RuleSet& rules_;
  const Digester& digest_;
  const Request& request_;
  const Attributes& attributes_;
  Job& job_;
  Unjudged unjudged_;
};

}  // namespace

Result<Unjudged> resolve(const RuleSet& rules, const Digester& digest, const Request& request,
                         Job& job) {
  if (request.cost < 0 || request.cost > max_amount) {
    return parse_cost(std::to_string(request.cost)).failure();
  }
  const auto attributes = Attributes::of(request);
  if (!attributes) return attributes.failure();
  return Resolver(rules, digest, request, *attributes, job).run();
}

}  // namespace ratewell
