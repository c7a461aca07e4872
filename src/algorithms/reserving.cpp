#include "algorithms/reserving.hpp"

#include <algorithm>

namespace ratewell {

void open_reservation(const Hold& hold, Amount estimate, const ReservationStates& states,
                      Time now) {
  const Reserved reserved{now + hold.ttl, hold.ttl, estimate,
                          hold.has_rate ? receipt_of(*states.rate.state, now) : Receipt{now}};
  states.record.set(reserved);
  states.slots.hold(hold.holder_of(reserved), now);
}

bool renew_reservation(const Hold& hold, const ReservationStates& states, Time now) {
  if (states.record.phase(now) != ReservationPhase::open) return false;
  Reserved reserved = *states.record.at(now);
  // After a reset its slots may be another's.
  if (!states.slots.release(hold.holder_of(reserved), now)) return false;
  if (hold.ttl > Micros::zero()) reserved.ttl = hold.ttl;
  reserved.ends_at = now + reserved.ttl;
  states.record.set(reserved);
  states.slots.hold(hold.holder_of(reserved), now);
  return true;
}

bool settle_reservation(const Hold& hold, const ReservationStates& states, Time now) {
  if (states.record.at(now) == nullptr || states.record.at(now)->is_settled) return false;
  Reserved reserved = *states.record.at(now);
  const Amount excess = hold.has_rate ? hold.excess(states.rate.demand->cost, reserved) : 0;
  const auto correct = [&] {
    return Correction::of(excess, states.rate.demand->quota, reserved)
        .apply_to(*states.rate.state, now);
  };
  if (excess > 0 && !correct()) return false;
  // After a reset, what the rate holds is another's.
  if (states.slots.release(hold.holder_of(reserved), now) && excess < 0) correct();
  reserved.is_settled = true;
  reserved.ends_at = now;
  states.record.set(reserved);
  return true;
}

Correction Correction::of(Amount excess, const Quota& quota, const Reserved& reserved,
                          const Receipt* mark) {
  if (excess == 0) return {Operation::peek, {quota}};
  if (excess < 0) return {Operation::undo, {quota, -excess}, reserved.receipt};
  if (mark == nullptr) return {Operation::charge, {quota, excess}};
  return {Operation::write_back, {quota, excess}, {.mark = mark->mark}};
}

bool Correction::apply_to(State& state, Time now) const {
  const Account account{&demand, &state, &receipt};
  return apply(operation, {&account, 1}, now);
}

}  // namespace ratewell
