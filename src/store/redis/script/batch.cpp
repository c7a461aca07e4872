#include "store/redis/script/batch.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <fmt/format.h>

#include "base/assert.hpp"
#include "base/packing.hpp"
#include "model/reservation_charges.hpp"
#include "model/state_id.hpp"
#include "store/redis/script/keys.hpp"
#include "store/redis/script/scripts.hpp"
#include "store/redis/script/state_format.hpp"
#include "store/redis/script/terms.hpp"

namespace ratewell::redis {
namespace {

/// The mark and the time come first in a reply.
constexpr std::string_view reply_mark = "ran:";
constexpr std::size_t reply_head_bytes = reply_mark.size() + sizeof(double);
constexpr double redis_clock = -1;

Storage storage_of(const Charge& charge) { return kind_of(charge.demand.quota.algorithm).storage; }

/// What the reply has for each charge on a state that is not a plain string.
std::size_t summary_bytes(const Charge& charge) {
  if (storage_of(charge) == Storage::sorted_set) return log_summary_bytes;
  return charge.hold != nullptr ? record_summary_bytes : slots_summary_bytes;
}

/// The script has worked out a settlement's correction, which is done again here.
void read_amendment(Job& job, std::span<State* const> states, Amendment outcome, Time now) {
  const Charge& record = job.charges.back();
  const Hold& hold = *record.hold;
  const Demand& demand = job.charge(0).demand;
  const auto repeat = [&](const Correction& correction) {
    // A log's summary is from afterwards.
    if (storage_of(job.charge(0)) == Storage::string)
      change(correction.operation, {&correction.demand, states[0], &correction.receipt}, now);
    job.readings[0] = read(job.operation, true, demand, *states[0], now);
  };
  if (outcome.was_duplicate && hold.deferred != nullptr && hold.deferred->copy)
    repeat(Correction::of(-hold.deferred->copy->estimate, demand.quota, *hold.deferred->copy));

  job.accepted = job.accepted && outcome.applied != Amendment::Applied::not_at_all;
  const Reserved* reserved = std::get<ReservationRecord>(*states.back()).at(now);
  if (!job.accepted || reserved == nullptr || !reserved->is_settled || !hold.has_rate) return;
  const Amount excess = hold.excess(record.demand.cost, *reserved);
  job.excess = excess > 0 || outcome.applied == Amendment::Applied::while_held ? excess : 0;
  repeat(correction_of(job, *reserved));
}

/// Whether a single script can do it.
bool only_takes_one(const std::vector<Job*>& jobs) {
  return jobs.size() == 1 && jobs[0]->size() == 1 &&
         storage_of(jobs[0]->charge(0)) != Storage::reservations &&
         action_of(jobs[0]->operation, jobs[0]->charge(0).demand) == Action::take;
}

/// The jobs as the script reads them. Most have one charge, with the same term as the job before
/// and the next key or the same one, and a run of those is one group.
class JobGroups {
 public:
  void add_single(std::uint16_t term, std::uint16_t key) {
    if (!std::exchange(in_run_, true) || !extend_run(term, key)) {
      numbers_.insert(numbers_.end(), {0, term, key, key, 1});
    }
  }

  void start_multiple(std::size_t charges) {
    numbers_.push_back(static_cast<std::uint16_t>(charges));
    in_run_ = false;
  }
  void add_to_multiple(std::uint16_t term, std::uint16_t key) {
    numbers_.insert(numbers_.end(), {term, key});
  }

  /// Lua unpacks a MessagePack array in one call.
  [[nodiscard]] std::string message_pack() const {
    std::string out;
    const auto append = [&](char type, std::size_t value) {
      out += {type, static_cast<char>(value / 256), static_cast<char>(value % 256)};
    };
    append('\xDC', numbers_.size());
    for (const std::uint16_t value : numbers_) append('\xCD', value);
    return out;
  }

 private:
  bool extend_run(std::uint16_t term, std::uint16_t key) {
    const auto run = std::span(numbers_).last<4>();
    const std::uint16_t first_key = run[1];
    std::uint16_t& last_key = run[2];
    std::uint16_t& times = run[3];
    if (run[0] != term) return false;
    if (times == 1 && key == last_key + 1) {
      last_key = key;
    } else if (first_key == last_key && key == last_key) {
      ++times;
    } else {
      return false;
    }
    return true;
  }

  std::vector<std::uint16_t> numbers_;
  bool in_run_ = false;
};

}  // namespace

/// The state that each charge met in Redis, handed out in the order of the charges.
class Batch::FoundStates {
 public:
  FoundStates(const Batch& batch, std::string_view found)
      : next_key_(batch.key_numbers_.begin()),
        values_(found),
        log_summaries_(found.substr(batch.value_key_count_ * value_bytes)),
        reservations_(log_summaries_.substr(batch.log_bytes_)),
        states_(batch.key_count_) {}

  /// Null for a key that holds something else. A change to a value is seen by later charges. The
  /// state of reservations is as the job left it.
  State* next(const Charge& charge) {
    const std::size_t index = *next_key_++ - 1;
    std::optional<State>& state = states_[index];
    if (storage_of(charge) == Storage::string) {
      if (!state)
        state = unpack_value(values_.substr(index * value_bytes), charge.demand.quota.algorithm);
    } else if (storage_of(charge) == Storage::sorted_set) {
      state = unpack_log_summary(log_summaries_);
      log_summaries_.remove_prefix(log_summary_bytes);
    } else {
      const bool is_record = charge.hold != nullptr;
      state = is_record ? unpack_record(reservations_) : unpack_slots_summary(reservations_);
      if (is_record) {
        outcome = {static_cast<Amendment::Applied>(reservations_[record_summary_bytes - 2]),
                   reservations_[record_summary_bytes - 1] != 0};
      }
      reservations_.remove_prefix(summary_bytes(charge));
    }
    return state ? &*state : nullptr;
  }

  /// Of the last record.
  Amendment outcome;

 private:
  std::vector<std::uint16_t>::const_iterator next_key_;
  std::string_view values_;
  std::string_view log_summaries_;
  std::string_view reservations_;
  std::vector<std::optional<State>> states_;
};

Batch::Batch(std::vector<Job*> jobs, const Settings& settings, bool is_anchored)
    : jobs_(std::move(jobs)),
      settings_(&settings),
      built_at_(settings.clock ? settings.clock->now() : SystemClock().now()),
      script_(only_takes_one(jobs_) ? &single_script(jobs_[0]->charge(0).demand.quota.algorithm)
                                    : &batch_script()) {
  const std::string keys = number_keys();

  Terms terms(built_at_);
  JobGroups groups;
  auto key_number = key_numbers_.begin();
  for (const Job* job : jobs_) {
    const bool is_single = job->charges.size() == 1;
    if (!is_single) groups.start_multiple(job->charges.size());
    for (std::size_t i = 0; i < job->size(); ++i) {
      const std::uint16_t term = terms.number_of(*job, i);
      is_single ? groups.add_single(term, *key_number++)
                : groups.add_to_multiple(term, *key_number++);
    }
  }

  std::string plan;
  pack(plan, settings.clock ? number(built_at_) : redis_clock, number(settings.linger),
       number(Time{}), value_key_count_, terms.count());
  append_argument(arguments_, std::to_string(key_count_ + (is_anchored ? 1 : 0)));
  if (is_anchored)
    append_argument(arguments_, anchor_key_of(settings.prefix, jobs_.front()->charge(0).subject));
  arguments_ += keys;
  plan += terms.packed();
  append_argument(arguments_, plan);
  // It is the plan's third double, and a line break follows the plan.
  latest_offset_ = arguments_.size() - 2 - plan.size() + (2 * sizeof(double));
  argument_count_ = key_count_ + (is_anchored ? 3 : 2);
  if (script_ != &batch_script()) return;
  append_argument(arguments_, groups.message_pack());
  if (is_anchored) append_argument(arguments_, "anchored");
  argument_count_ += is_anchored ? 2 : 1;
}

void Batch::set_latest(Time latest) {
  std::string packed;
  pack(packed, number(latest));
  arguments_.replace(latest_offset_, packed.size(), packed);
}

/// Returns the distinct keys as arguments.
std::string Batch::number_keys() {
  std::vector<const Charge*> charges;
  charges.reserve(jobs_.size());
  for (const Job* job : jobs_) {
    for (const Charge& charge : job->charges) charges.push_back(&charge);
  }
  // Keys, terms and the groups of jobs are counted in 16 bits.
  RATEWELL_ASSERT(charges.size() <= std::numeric_limits<std::uint16_t>::max() / 5);
  key_numbers_.resize(charges.size());
  states_.reserve(charges.size());
  absl::flat_hash_map<StateId, std::uint16_t> numbers(charges.size());
  std::string keys;
  keys.reserve(64 * charges.size());
  KeyFormatter formatter(settings_->prefix);
  for (const bool values : {true, false}) {
    value_key_count_ = key_count_;
    for (std::size_t i = 0; i < charges.size(); ++i) {
      const Storage storage = storage_of(*charges[i]);
      if ((storage == Storage::string) != values) continue;
      if (!values)
        (storage == Storage::sorted_set ? log_bytes_ : reservation_bytes_) +=
            summary_bytes(*charges[i]);
      const auto [entry, is_new] = numbers.try_emplace(StateId::of(*charges[i]), key_count_ + 1);
      key_numbers_[i] = entry->second;
      if (!is_new) continue;
      ++key_count_;
      states_.push_back(entry->first);
      append_argument(keys, formatter.key_of(*charges[i]));
    }
  }
  return keys;
}

std::string Batch::command(Script script) const {
  std::string out;
  out.reserve(arguments_.size() + 80);
  append_array_header(out, argument_count_ + 2);
  append_argument(out, script == Script::in_full ? "EVAL" : "EVALSHA");
  append_argument(out, script == Script::in_full ? script_->text : script_->sha1);
  out += arguments_;
  return out;
}

std::string Batch::command_that_only_loads(std::string_view key) {
  // Its time is past its latest, so the script stops at once.
  std::string late_plan;
  pack(late_plan, number(Micros(2)), number(Micros(0)), number(Micros(1)));
  return redis::command({"EVAL", batch_script().text, "1", key, late_plan});
}

bool Batch::read_reply(const Reply& reply, Observer observe) const {
  std::string_view rest = reply.text;
  const std::size_t values_size = value_key_count_ * value_bytes;
  if (!has_run(reply) || rest.size() != reply_head_bytes + jobs_.size() + values_size + log_bytes_ +
                                            reservation_bytes_) {
    return false;
  }
  rest.remove_prefix(reply_mark.size());
  const Time now{Micros(static_cast<Micros::rep>(unpack<double>(rest)))};

  FoundStates found(*this, rest.substr(jobs_.size()));
  absl::InlinedVector<State*, 4> states;
  for (Job* job : jobs_) {
    job->accepted = unpack<char>(rest) != 0;
    states.clear();
    for (std::size_t i = 0; i < job->size(); ++i) {
      State* state = found.next(job->charge(i));
      if (auto failure = read_charge(*job, i, state, now)) job->failure = std::move(failure);
      states.push_back(state);
    }
    if (!job->failure && job->is_amendment()) read_amendment(*job, states, found.outcome, now);
    if (!job->failure) observe(*job, states, now);
  }
  return true;
}

bool Batch::has_run(const Reply& reply) {
  return !reply.is_error() && reply.text.starts_with(reply_mark);
}

std::vector<bool> Batch::accepted_jobs(const Reply& reply, std::size_t job_count) {
  std::vector<bool> accepted(job_count);
  if (!has_run(reply) || reply.text.size() < reply_head_bytes + job_count) return accepted;
  for (std::size_t i = 0; i < job_count; ++i) accepted[i] = reply.text[reply_head_bytes + i] != 0;
  return accepted;
}

MaybeFailed Batch::read_charge(Job& job, std::size_t i, State* state, Time now) const {
  const Charge& charge = job.charge(i);
  if (state == nullptr) {
    return Failed{Cause::foreign_state,
                  fmt::format("the Redis key {} holds another program's value or a newer format; "
                              "delete it, or choose another prefix",
                              key_of(settings_->prefix, charge))};
  }
  if (job.accepted) {
    if (!job.is_amendment()) change(job.operation, job.account(i, *state), now);
  } else if (charge.demand.quota.follows_calendar()) {
    const auto boundaries = boundaries_around(charge.demand.quota, built_at_);
    if (now < boundaries.front() || now >= boundaries.back()) {
      return Failed{Cause::store_unavailable,
                    "Redis's clock and this host's are over a day apart; set them right"};
    }
  }
  job.readings[i] = read(job.operation, job.accepted, charge.demand, *state, now);
  return std::nullopt;
}

}  // namespace ratewell::redis
