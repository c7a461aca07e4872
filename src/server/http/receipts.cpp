#include "server/http/receipts.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include "base/text.hpp"
#include "model/state_id.hpp"

namespace ratewell::http {
namespace {

std::string state_of(const Charge& charge) {
  const StateId id = StateId::of(charge);
  return absl::StrCat(absl::Hex(id.high, absl::kZeroPad16), absl::Hex(id.low, absl::kZeroPad16));
}

struct Paid {
  Amount cost = 0;
  /// The least that it was checked against.
  Amount capacity = std::numeric_limits<Amount>::max();
};

}  // namespace

void append_receipt(std::string& out, const Plan& plan) {
  for (const PlannedCharge& planned : plan.charges) {
    if (!planned.missing.empty() || planned.is_unjudged) continue;
    const Demand& demand = planned.charge.demand;
    absl::StrAppend(&out, state_of(planned.charge), ".", demand.cost, ".", demand.quota.capacity,
                    ";");
  }
}

MaybeFailed deduct(std::string_view receipts, Plan& plan) {
  if (receipts.empty()) return std::nullopt;
  absl::flat_hash_map<std::string, Paid> paid;
  while (!receipts.empty()) {
    Paid& total = paid[for_abseil(take_until(receipts, "."))];
    const auto cost = parse_digits(take_until(receipts, "."));
    const auto capacity = parse_digits(take_until(receipts, ";"));
    if (!cost || !capacity || *cost > max_amount)
      return bad_request("'after' takes the receipts of earlier decisions, joined with nothing");
    total = {total.cost + *cost, std::min(total.capacity, *capacity)};
  }

  decltype(plan.charges) due;
  for (PlannedCharge& planned : plan.charges) {
    Demand& demand = planned.charge.demand;
    if (const auto found = paid.find(state_of(planned.charge)); found != paid.end()) {
      demand.cost -= std::min(demand.cost, found->second.cost);
      // A lower quota on the same state still has its say.
      if (demand.cost == 0 && demand.quota.capacity >= found->second.capacity) continue;
    }
    due.push_back(std::move(planned));
  }
  plan.charges = std::move(due);
  return std::nullopt;
}

}  // namespace ratewell::http
