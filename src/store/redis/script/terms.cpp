#include "store/redis/script/terms.hpp"

#include <algorithm>

#include "base/packing.hpp"
#include "store/redis/script/state_format.hpp"

namespace ratewell::redis {
namespace {

constexpr double by_calendar = -1;

/// For a write-back, where it stops: an amount, or a bucket's time until it is full.
double ceiling_of(Operation operation, const Demand& demand) {
  if (amends(operation)) return number(demand.quota.debt_ceiling());
  if (operation != Operation::write_back) return number(ceiling(operation, demand).value_or(0));
  return demand.quota.is_bucket() ? number(max_debt_time) : number(max_used);
}

/// What a log's expiries, or an aligned window's start, are a multiple of. For a bucket, 1 if it is
/// rate-free.
double step_of(const Quota& quota) {
  if (quota.is_rate_free) return 1;
  if (quota.algorithm == Algorithm::sliding_log) return number(SlidingLog::granularity(quota));
  if (quota.follows_calendar()) return by_calendar;
  return quota.alignment == Alignment::epoch ? number(quota.period) : 0;
}

/// How far beyond its state's end a key's expiry is set. Every charge moves a bucket's end, and
/// with some time in hand, most of them can leave the expiry alone.
Micros ttl_slack_of(const Quota& quota) {
  if (!quota.is_bucket()) return Micros::zero();
  return std::min<Micros>(quota.window() / 2, std::chrono::minutes(10));
}

/// In whole microseconds, and the rest as a bucket keeps it.
std::pair<double, double> time_to_drain(Amount amount, const Quota& quota) {
  const Wide backlog = Wide(amount) * quota.period.count();
  const Wide whole = floor_div(backlog, quota.refill());
  return {static_cast<double>(whole), static_cast<double>(backlog - (whole * quota.refill()))};
}

}  // namespace

Action action_of(Operation operation, const Demand& demand) {
  if (operation == Operation::reset) return Action::reset;
  if (operation == Operation::undo) return Action::undo;
  if (operation == Operation::write_back) return Action::write_back;
  if (amends(operation) && !demand.quota.tracks_reservations()) return Action::take;
  return ceiling(operation, demand) ? Action::take : Action::refund;
}

std::array<Time, 4> boundaries_around(const Quota& quota, Time time) {
  const Window window = window_at(quota, time);
  return {window_at(quota, window.start - Micros(1)).start, window.start, window.end,
          window_at(quota, window.end).end};
}

std::uint16_t Terms::number_of(const Job& job, std::size_t charge) {
  const Operation operation = job.operation;
  const Demand& demand = job.charge(charge).demand;
  const Receipt* receipt = job.receipts.empty() ? nullptr : &job.receipts[charge];
  if (job.charge(charge).hold != nullptr) {
    listed_.emplace_back(operation, &demand);
    append_for_record(operation, job.charge(charge));
    return count();
  }
  // Searching a few is quicker than hashing, and to list a term twice does no harm.
  constexpr std::size_t most_searched = 16;
  for (std::size_t i = 0; i < std::min(listed_.size(), most_searched) && receipt == nullptr; ++i) {
    const Demand& listed = *listed_[i].second;
    if (listed_[i].first == operation &&
        (amends(operation) ? listed.quota == demand.quota : listed == demand)) {
      return static_cast<std::uint16_t>(i + 1);
    }
  }
  listed_.emplace_back(operation, &demand);
  // The record's term has the real cost, and the script works out the correction.
  append(operation, job.is_amendment() ? Demand{demand.quota} : demand, receipt);
  return count();
}

void Terms::append(Operation operation, const Demand& demand, const Receipt* receipt) {
  const Quota& quota = demand.quota;
  const bool writes =
      operation == Operation::reset || (operation != Operation::peek && demand.cost > 0);
  const Action action = action_of(operation, demand);
  pack(packed_, kind_of(quota.algorithm).number, action, writes, tag_of(quota.algorithm),
       number(ttl_slack_of(quota)), number(quota.is_bucket() ? quota.refill() : quota.count),
       number(quota.period), step_of(quota), ceiling_of(operation, demand), number(demand.cost),
       action == Action::take ? extras_to_take(operation, demand) : extras_of(receipt));
}

/// In the order of the parameters of `record_runner`, in reservations.lua.
void Terms::append_for_record(Operation operation, const Charge& record) {
  constexpr double none = -1;
  const Hold& hold = *record.hold;
  const Deferred deferred = hold.deferred != nullptr ? *hold.deferred : Deferred{operation};
  Action action = action_of(operation, record.demand);
  if (amends(deferred.operation))
    action = deferred.operation == Operation::renew ? Action::renew : Action::settle;
  const Reserved copy = deferred.copy.value_or(Reserved{deferred.open_until, hold.ttl, -1});
  std::uint8_t writes = operation != Operation::peek ? 1 : 0;
  if (deferred.copy && deferred.may_be_duplicate) writes = 2;
  pack(packed_, kind_of(reservation_kind).number, action, writes, tag_of(reservation_kind),
       static_cast<double>(hold.id >> 32U),
       static_cast<double>(static_cast<std::uint32_t>(hold.id)), number(copy.ttl),
       hold.has_rate ? 1.0 : 0.0, number(deferred.as_of),
       hold.keeps_estimate ? none : number(record.demand.cost), number(copy.ends_at),
       number(copy.estimate), number(copy.receipt.charged_at), number(copy.receipt.mark),
       number(copy.receipt.fraction));
}

Terms::Extras Terms::extras_of(const Receipt* receipt) {
  if (receipt == nullptr) return {};
  return {number(receipt->charged_at), number(receipt->mark), number(receipt->fraction)};
}

/// What Lua would be slow to work out, or could not.
Terms::Extras Terms::extras_to_take(Operation operation, const Demand& demand) const {
  const Quota& quota = demand.quota;
  if (quota.is_bucket()) {
    const auto [drain, rest] = time_to_drain(demand.cost, quota);
    const auto [longest, longest_rest] =
        time_to_drain(static_cast<Amount>(ceiling_of(operation, demand)), quota);
    return {drain, rest, longest, longest_rest,
            number(longest_delay(operation, demand).value_or(Micros::max()))};
  }
  if (!quota.follows_calendar()) return {};
  const auto [a, b, c, d] = boundaries_around(quota, time_);
  return {number(a), number(b), number(c), number(d)};
}

}  // namespace ratewell::redis
