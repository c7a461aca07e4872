#include "replay/summary/peak_use.hpp"

#include <algorithm>
#include <set>

#include "algorithms/state_kinds.hpp"

namespace ratewell::replay {
namespace {

void follow_reservation(Operation operation, const Hold& hold, const Account& account,
                        ReservationRecord& record, Time now) {
  // Under a rate, it is enough that the reservation is listed.
  Slots listed;
  if (const Reserved* reserved = record.at(now)) listed.hold(hold.holder_of(*reserved), now);
  const ReservationStates states{account, hold.has_rate ? listed : std::get<Slots>(*account.state),
                                 record};
  if (operation == Operation::renew) renew_reservation(hold, states, now);
  if (operation == Operation::settle) settle_reservation(hold, states, now);
  // A denied request that is tried again under its id wants the same slot.
  if (checks(operation) && (hold.has_rate || record.phase(now) != ReservationPhase::open))
    open_reservation(hold, account.demand->cost, states, now);
}

/// The upper ends of ranges: round numbers, fewer of them if that would make a long list.
std::set<Amount> range_ends(Amount lowest, Amount highest, Amount count) {
  const bool is_wide = highest / std::max<Amount>(lowest, 1) > 1000;
  std::set<Amount> ends{highest};
  if (count >= lowest && count < highest) ends.insert(count);
  for (Amount power = 1; power < highest; power *= 10) {
    for (const Amount digit : {1, 2, 3, 5}) {
      const Amount end = digit * power;
      if (end >= lowest && end < highest && (!is_wide || digit == 1 || digit == 3))
        ends.insert(end);
    }
  }
  return ends;
}

}  // namespace

void PeakUse::add(std::uint64_t subject, Operation operation, const Demand& demand,
                  const std::optional<Hold>& hold, Time now, bool sets_peak) {
  if (live_.size() + records_.size() >= drop_idle_at_) drop_idle(now);
  Demand unlimited{demand.quota, demand.cost};
  if (demand.quota.is_bucket()) unlimited.quota.algorithm = Algorithm::sliding_log;
  const Algorithm algorithm = unlimited.quota.algorithm;
  const auto [entry, is_new] = live_.try_emplace(subject);
  Use& use = entry->second;
  if (is_new) use.exact = use.rounded = unused_state(algorithm);

  // Returns what is used afterwards.
  const auto measure = [&](State& state, Amount count) {
    unlimited.quota.count = count;
    if (!takes(operation) || used(state, unlimited.quota, now) < max_used)
      change(operation, {&unlimited, &state}, now);
    if (hold) {
      follow_reservation(operation, *hold, {&unlimited, &state},
                         records_[{subject, hold->id, &state == &use.rounded}], now);
    }
    return used(state, unlimited.quota, now);
  };

  constexpr Amount exact_up_to = SlidingLog::exact_up_to;
  const bool rounds = algorithm == Algorithm::sliding_log;
  Amount level = exact_up_to + 1;
  if (!rounds || use.peak <= exact_up_to) {
    level = measure(use.exact, exact_up_to);
  }
  if (rounds) {
    const Amount rounded = measure(use.rounded, 2 * max_used);
    if (level > exact_up_to) level = rounded;
  }
  if (!sets_peak) level = 0;
  if (level <= use.peak || (!takes(operation) && operation != Operation::settle)) return;
  use.peak = level;
  highest_ = std::max(highest_, level);
  sample_.add(subject, level);
}

void PeakUse::drop_idle(Time now) {
  absl::erase_if(live_, [now](const auto& entry) {
    return std::max(expires_at(entry.second.exact), expires_at(entry.second.rounded)) <= now;
  });
  absl::erase_if(records_, [now](const auto& entry) { return entry.second.expires_at() <= now; });
  drop_idle_at_ = std::max<std::size_t>(2 * (live_.size() + records_.size()), 1024);
  live_.rehash(drop_idle_at_);
}

Peaks PeakUse::summarise(Amount count) const {
  std::vector<Amount> peaks = sample_.sorted_values();
  std::erase(peaks, 0);
  if (peaks.empty()) return {};
  const auto enough_for = [&](std::size_t per_mille) {
    return peaks[((peaks.size() * per_mille) - 1) / 1000];
  };
  Peaks summary{{}, enough_for(990), enough_for(999), highest_};
  Amount least = peaks.front();
  for (const Amount most : range_ends(peaks.front(), highest_, count)) {
    const auto held =
        std::ranges::upper_bound(peaks, most) - std::ranges::lower_bound(peaks, least);
    // A sample may have missed the subject with the highest peak.
    const std::uint64_t known = most == highest_ ? 1 : 0;
    const std::uint64_t subjects = std::max(held * sample_.weight(), known);
    if (subjects == 0 && summary.ranges.back().subjects == 0 && least != count + 1) {
      summary.ranges.back().most = most;
    } else {
      summary.ranges.push_back({least, most, subjects});
    }
    least = most + 1;
  }
  return summary;
}

}  // namespace ratewell::replay
