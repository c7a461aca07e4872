#include "server/dashboard/top_subjects.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/stable_hash.hpp"
#include "base/text.hpp"
#include "model/state_id.hpp"

namespace ratewell {
namespace {

constexpr std::size_t most_limits_followed = 200;
constexpr std::size_t longest_subject_kept = 1024;
/// In a minute, a limit's first admissions all count. After that, ever fewer are sampled.
constexpr std::uint64_t admissions_counted_exactly = 4096;
constexpr std::chrono::minutes one_minute(1);

}  // namespace

/// One limit's part in a decision.
struct TopSubjects::Sighting {
  const PlannedCharge& planned;
  const LimitDecision& limit;
  const RuleSet& rules;
  bool is_allowed;
  Instant now;

  [[nodiscard]] std::uint64_t key() const {
    return stable_hash(StateId::of(planned.charge).high, limit.shadow ? 1 : 0);
  }

  [[nodiscard]] Note note() const {
    const Charge& charge = planned.charge;
    const bool is_whole = planned.subject.bytes().size() <= longest_subject_kept;
    std::string state_name(charge.limit);
    const Limit* rule = rules.find(state_name);
    return std::make_shared<const SeenSubject>(
        SeenSubject{is_whole ? planned.subject : planned.subject.abridged(), is_whole,
                    std::move(state_name), charge.subject, charge.demand.quota,
                    rule != nullptr && rule->quota == charge.demand.quota, limit.shadow});
  }
};

void TopSubjects::add(Operation operation, const Decision& decision, const Plan& plan,
                      const RuleSet& rules, Instant now) {
  if (!checks(operation) && !amends(operation)) return;
  const auto limits = limits_by_charge(plan, decision);
  const std::scoped_lock lock(mutex_);
  catch_up(now);
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const PlannedCharge& planned = plan.charges[i];
    if (limits[i] == nullptr || !planned.missing.empty()) continue;
    const auto name = for_abseil(planned.charge.name);
    if (limits_.size() >= most_limits_followed && !limits_.contains(name)) continue;
    OfLimit& lists = limits_[name];
    const Sighting sighting{planned, *limits[i], rules, decision.allowed(), now};
    if (checks(operation)) add_check(lists, sighting);
    if (limits[i]->concurrent)
      note_standing(lists.slots, sighting, limits[i]->used,
                    std::chrono::ceil<Millis>(plan.reservation.ttl));
  }
}

void TopSubjects::add_check(OfLimit& lists, const Sighting& sighting) {
  const LimitDecision& limit = sighting.limit;
  const Amount cost = sighting.planned.charge.demand.cost;
  if (!limit.allowed()) {
    count(lists.this_minute.denied, sighting, 1);
    if (limit.reason == Reason::lockout)
      note_standing(lists.lockouts, sighting, 1, limit.reset_after);
  } else if (sighting.is_allowed && !limit.concurrent && cost > 0) {
    const std::uint64_t one_in = 1 + (lists.this_minute.checks++ / admissions_counted_exactly);
    if (random_() % one_in == 0) count(lists.this_minute.admitted, sighting, one_in * cost);
  }
}

void TopSubjects::count(HeavyHitters<Note>& list, const Sighting& sighting, std::uint64_t weight) {
  Note* note = list.add(sighting.key(), [&] { return sighting.note(); }, weight);
  if (note != nullptr && (*note)->quota != sighting.planned.charge.demand.quota)
    *note = sighting.note();
}

void TopSubjects::note_standing(Standings& standings, const Sighting& sighting, std::uint64_t count,
                                Millis length) {
  const std::uint64_t key = sighting.key();
  if (count == 0) {
    standings.erase(key);
    return;
  }
  if (standings.size() >= capacity && !standings.contains(key)) {
    const auto least = std::ranges::min_element(standings, {}, [](const auto& entry) {
      return std::pair(entry.second.row.count, entry.second.row.seen_at);
    });
    if (least->second.row.count > count) return;
    standings.erase(least);
  }
  auto& [row, until] = standings[key];
  const bool is_known = row.seen && row.seen->quota == sighting.planned.charge.demand.quota;
  row = {key, is_known ? row.seen : sighting.note(), count, sighting.now};
  // A renewal need not give its time to live.
  until = std::max(until, sighting.now + std::max<Millis>(length, one_minute));
}

void TopSubjects::append_to(Rows& rows, Instant now) {
  const std::scoped_lock lock(mutex_);
  catch_up(now);
  for (const auto& [name, lists] : limits_) {
    auto& [denied, heaviest, locked] = rows[name];
    for (const Minute* minute : {&lists.this_minute, &lists.last_minute}) {
      for (const auto& entry : minute->denied.entries())
        denied.push_back({entry.key, entry.note, entry.count});
      for (const auto& entry : minute->admitted.entries())
        heaviest.push_back({entry.key, entry.note, entry.count});
    }
    for (const auto& [key, standing] : lists.slots) heaviest.push_back(standing.row);
    for (const auto& [key, standing] : lists.lockouts) locked.push_back(standing.row);
  }
}

void TopSubjects::catch_up(Instant now) {
  if (now < minute_ends_at_) return;
  const bool was_idle = now >= minute_ends_at_ + one_minute;
  minute_ends_at_ = (was_idle ? now : minute_ends_at_) + one_minute;
  for (auto& [name, lists] : limits_) {
    lists.last_minute = std::exchange(lists.this_minute, {});
    if (was_idle) lists.last_minute = {};
    for (Standings* standings : {&lists.slots, &lists.lockouts})
      absl::erase_if(*standings, [now](const auto& entry) { return entry.second.until <= now; });
  }
  absl::erase_if(limits_, [](const auto& entry) {
    const OfLimit& lists = entry.second;
    return lists.last_minute.checks == 0 && lists.last_minute.denied.entries().empty() &&
           lists.slots.empty() && lists.lockouts.empty();
  });
}

}  // namespace ratewell
