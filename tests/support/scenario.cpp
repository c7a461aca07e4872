#include "support/scenario.hpp"

#include <algorithm>
#include <bit>

#include <rapidcheck.h>

#include "rules/syntax/quota_spec.hpp"

namespace ratewell::test {
namespace {

bool one_in(int chances) { return pick(1, chances) == chances; }

Micros pick_period() {
  using namespace std::chrono;
  constexpr std::array<Micros, 5> usual{seconds(1), minutes(1), days(1), weeks(1), days(30)};
  if (one_in(3)) return usual.at(pick(0, usual.size() - 1));
  return milliseconds(pick_magnitude(1, max_period / milliseconds(1)));
}

}  // namespace

std::int64_t pick(std::int64_t least, std::int64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

std::int64_t pick_magnitude(std::int64_t least, std::int64_t most) {
  if (one_in(8)) return one_in(3) ? least : most;
  const auto bits =
      pick(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(most - least))));
  return pick(least, std::min(most, least + (std::int64_t{1} << bits)));
}

Quota pick_quota() {
  QuotaSpec spec{.rate = {.count = 1, .period = pick_period()},
                 .algorithm = all_algorithms.at(pick(0, all_algorithms.size() - 1))};
  if (spec.algorithm == Algorithm::fixed_window) {
    spec.aligned = one_in(2);
    spec.rate.is_month = spec.rate.period == std::chrono::days(30);
    if (spec.rate.is_month && one_in(2))
      spec.zone = parse_time_zone("Australia/Lord_Howe").or_throw();
  }
  return pick_changed(make_quota(spec).or_throw());
}

Quota pick_changed(const Quota& quota) {
  Quota changed = quota;
  changed.capacity = changed.count = one_in(4) ? pick(1, 30) : pick_magnitude(0, max_amount);
  if (quota.is_bucket() && changed.count > 0 && one_in(2)) {
    const Wide refillable = Wide(max_fill_time.count()) * changed.count / quota.period.count();
    changed.capacity =
        pick_magnitude(1, static_cast<Amount>(std::min<Wide>(refillable, max_amount)));
  }
  return changed;
}

Amount pick_cost(const Quota& quota) {
  if (one_in(10)) return pick_magnitude(0, max_amount);
  if (one_in(4)) return pick_magnitude(0, quota.capacity);
  return pick(1, std::max<Amount>(quota.capacity / pick(1, 20), 1));
}

Operation pick_operation() {
  constexpr std::array weighted{check, check, check,  check,  check,  check,  check, check,
                                check, check, charge, charge, refund, refund, peek};
  return one_in(40) ? reset : weighted.at(pick(0, weighted.size() - 1));
}

Micros pick_pause(const Quota& quota) {
  const std::int64_t period = quota.period.count();
  if (one_in(5)) return Micros(0);
  if (one_in(10)) return Micros(period + pick(-1, 1));
  if (one_in(3)) return Micros(pick_magnitude(1, 2 * period));
  return Micros(pick(1, period / 8));
}

}  // namespace ratewell::test
