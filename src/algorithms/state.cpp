#include "algorithms/state.hpp"

#include <algorithm>

#include "algorithms/state_kinds.hpp"
#include "base/assert.hpp"

namespace ratewell {
namespace {

Micros delay_of(Operation operation, const Demand& demand, const State& state, Time now) {
  if (demand.quota.algorithm != Algorithm::leaky_bucket || demand.cost == 0) return {};
  Bucket bucket = std::get<Bucket>(state);
  if (operation == Operation::peek) bucket.take(demand.cost, demand.quota, now);
  return bucket.delay_of_newest(demand.cost, demand.quota, now);
}

Micros time_until_delay_fits(Operation operation, const Demand& demand, const State& state,
                             Time now) {
  const auto longest = longest_delay(operation, demand);
  if (!longest) return Micros::zero();
  return std::get<Bucket>(state).delay_falls_to(*longest, demand.quota, now) - now;
}

bool has_room_for_reservation(const Demand& demand, const State& state, Time now) {
  const auto* slots = std::get_if<Slots>(&state);
  if (slots == nullptr) return used(state, demand.quota, now) == 0;
  return slots->used(demand.quota, now) + demand.cost <= demand.quota.capacity &&
         !slots->is_crowded(demand.cost, now);
}

Reading read_record(const ReservationRecord& record, Time now) {
  Reading reading{.remaining = 1, .phase = record.phase(now)};
  if (const Reserved* reserved = record.at(now)) {
    reading.used = reserved->estimate;
    reading.reset_after = std::max(reserved->receipt.mark - now, Micros::zero());
  }
  return reading;
}

}  // namespace

Time expires_at(const State& state) {
  return std::visit([](const auto& held) { return held.expires_at(); }, state);
}

Amount used(const State& state, const Quota& quota, Time now) {
  return std::visit([&](const auto& held) { return held.used(quota, now); }, state);
}

Micros time_to_fall_to(Amount level, const State& state, const Quota& quota, Time now) {
  return std::visit(
      [&]<class Held>(const Held& held) {
        if constexpr (std::same_as<Held, ReservationRecord>) {
          return Micros::zero();
        } else {
          return held.falls_to(level, quota, now) - now;
        }
      },
      state);
}

Receipt receipt_of(const State& state, Time now) {
  if (const auto* bucket = std::get_if<Bucket>(&state)) {
    return {now, bucket->full_at, bucket->fraction};
  }
  if (const auto* lockout = std::get_if<Lockout>(&state)) {
    return {now, lockout->forgotten_at, lockout->step_at(now)};
  }
  return {now, expires_at(state)};
}

void change(Operation operation, const Account& account, Time now) {
  const Demand& demand = *account.demand;
  State& state = *account.state;
  RATEWELL_ASSERT(demand.cost >= 0 && demand.quota.period > Micros::zero());
  if (operation == Operation::reset) {
    state = unused_state(demand.quota.algorithm);
  } else if (demand.cost == 0 || operation == Operation::peek || amends(operation)) {
    return;
  } else if (operation == Operation::refund) {
    visit_algorithm(state, [&](auto& held) { held.refund(demand.cost, demand.quota, now); });
  } else if (operation == Operation::undo) {
    visit_algorithm(
        state, [&](auto& held) { held.undo(demand.cost, *account.receipt, demand.quota, now); });
  } else if (operation == Operation::write_back) {
    visit_algorithm(state, [&](auto& held) {
      held.write_back(demand.cost, account.receipt->mark, demand.quota, now);
    });
  } else {
    visit_algorithm(state, [&](auto& held) { held.take(demand.cost, demand.quota, now); });
  }
}

bool fits(Operation operation, std::span<const Account> accounts, Time now) {
  return std::ranges::all_of(accounts, [&](const Account& account) {
    const Demand& demand = *account.demand;
    const auto most = ceiling(operation, demand);
    if (most && demand.quota.tracks_reservations())
      return has_room_for_reservation(demand, *account.state, now);
    if (most && demand.starts_lockout())
      return std::get<Lockout>(*account.state).is_changed_by(demand.cost, now);
    return (!most || used(*account.state, demand.quota, now) + demand.cost <= *most) &&
           time_until_delay_fits(operation, demand, *account.state, now) == Micros::zero();
  });
}

bool apply(Operation operation, std::span<const Account> accounts, Time now) {
  if (!fits(operation, accounts, now)) return false;
  for (const Account& account : accounts) change(operation, account, now);
  return true;
}

Reading read(Operation operation, bool accepted, const Demand& demand, const State& state,
             Time now) {
  if (const auto* record = std::get_if<ReservationRecord>(&state)) return read_record(*record, now);
  const Quota& quota = demand.quota;
  const Amount in_use = used(state, quota, now);
  Reading reading{.remaining = std::max<Amount>(quota.capacity - in_use, 0),
                  .reset_after = time_to_fall_to(0, state, quota, now),
                  .used = in_use};
  RATEWELL_ASSERT(in_use >= 0 && (in_use == 0) == (reading.reset_after == Micros::zero()));
  if ((accepted && takes(operation) && demand.cost > 0) || quota.is_lockout())
    reading.receipt = receipt_of(state, now);
  if (!decides(operation)) return reading;

  if (accepted) {
    reading.delay = delay_of(operation, demand, state, now);
  } else if (demand.cost > quota.capacity) {
    reading.wait = std::nullopt;
  } else if (const auto* slots = std::get_if<Slots>(&state);
             slots != nullptr && slots->is_crowded(demand.cost, now)) {
    reading.wait = Slots::retry_hint;
    reading.is_crowded = true;
  } else {
    reading.wait = std::max(time_to_fall_to(quota.capacity - demand.cost, state, quota, now),
                            time_until_delay_fits(operation, demand, state, now));
  }
  return reading;
}

}  // namespace ratewell
