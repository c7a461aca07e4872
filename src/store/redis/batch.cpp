#include "store/redis/batch.hpp"

#include <array>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "store/redis/keys.hpp"
#include "store/redis/packing.hpp"
#include "store/redis/resp.hpp"
#include "store/redis/scripts.hpp"
#include "store/redis/state_format.hpp"

namespace ratewell::redis {
namespace {

enum class Action : std::uint8_t { none, take, give, forget };

constexpr double redis_clock = -1;
constexpr double by_calendar = -1;
constexpr double no_ceiling = 0x1p60;

double number(Amount amount) { return static_cast<double>(amount); }
double number(Micros duration) { return number(duration.count()); }
double number(Time time) { return number(time.time_since_epoch()); }

Action action_of(Operation operation, Amount cost) {
  if (operation == Operation::reset) return Action::forget;
  if (operation == Operation::peek || cost == 0) return Action::none;
  return operation == Operation::refund ? Action::give : Action::take;
}

/// What a log's expiries, or an aligned window's start, are a multiple of.
double step_of(const Quota& quota) {
  if (quota.algorithm == Algorithm::sliding_log) return number(SlidingLog::granularity(quota));
  if (quota.follows_calendar()) return by_calendar;
  return quota.alignment == Alignment::epoch ? number(quota.period) : 0;
}

/// The edges of the window at `time` and of its two neighbours.
std::array<Time, 4> boundaries_around(const Quota& quota, Time time) {
  const Window window = window_at(quota, time);
  return {window_at(quota, window.start - Micros(1)).start, window.start, window.end,
          window_at(quota, window.end).end};
}

void pack_term(std::string& out, Operation operation, const Demand& demand, Time time) {
  const Quota& quota = demand.quota;
  const auto most = ceiling(operation, demand);
  pack(out, kind_of(quota.algorithm), tag_of(quota.algorithm), action_of(operation, demand.cost),
       number(quota.is_bucket() ? quota.refill() : quota.count), number(quota.period),
       step_of(quota), most ? number(*most) : no_ceiling, number(demand.cost));
  if (quota.follows_calendar()) {
    for (const Time boundary : boundaries_around(quota, time)) pack(out, number(boundary));
  }
}

/// Numbers distinct strings from 1, as Lua counts.
class Numbering {
 public:
  /// The number, and whether it is new.
  std::pair<std::uint16_t, bool> operator()(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, size() + 1);
    return {entry->second, is_new};
  }
  [[nodiscard]] std::uint16_t size() const { return static_cast<std::uint16_t>(numbers_.size()); }
  void reserve(std::size_t count) { numbers_.reserve(count); }

 private:
  absl::flat_hash_map<std::string, std::uint16_t> numbers_;
};

/// Each distinct key once, values before logs.
struct KeyList {
  std::string arguments;
  std::vector<std::uint16_t> number_of_charge;
  std::uint16_t value_count = 0;
  std::uint16_t count = 0;
};

KeyList list_keys(const std::vector<Job*>& jobs, std::size_t charges, std::string_view prefix) {
  KeyList list{.arguments = {}, .number_of_charge = std::vector<std::uint16_t>(charges)};
  Numbering numbering;
  numbering.reserve(charges);
  for (const bool logs : {false, true}) {
    list.value_count = numbering.size();
    std::size_t position = 0;
    for (const Job* job : jobs) {
      for (const Charge& charge : job->charges) {
        if ((charge.demand.quota.algorithm == Algorithm::sliding_log) == logs) {
          const std::string key = key_of(prefix, charge);
          const auto [key_number, is_new] = numbering(key);
          if (is_new) append_argument(list.arguments, key);
          list.number_of_charge[position] = key_number;
        }
        ++position;
      }
    }
  }
  list.count = numbering.size();
  return list;
}

}  // namespace

Batch::Batch(std::vector<Job*> jobs, const Settings& settings)
    : jobs_(std::move(jobs)),
      settings_(&settings),
      built_at_(settings.clock ? settings.clock->now()
                               : std::chrono::floor<Micros>(std::chrono::system_clock::now())) {
  for (const Job* job : jobs_) charge_count_ += job->charges.size();
  const KeyList keys = list_keys(jobs_, charge_count_, settings.prefix);

  Numbering term_numbers;
  std::string terms;
  std::string term;
  std::string charges;
  auto key_number = keys.number_of_charge.begin();
  for (const Job* job : jobs_) {
    for (const Charge& charge : job->charges) {
      term.clear();
      pack_term(term, job->operation, charge.demand, built_at_);
      const auto [term_number, is_new] = term_numbers(term);
      if (is_new) terms += term;
      pack(charges, *key_number++, term_number, &charge == &job->charges.back());
    }
  }

  std::string plan;
  pack(plan, settings.clock ? number(built_at_) : redis_clock, number(settings.linger),
       keys.value_count, term_numbers.size());
  append_argument(arguments_, std::to_string(keys.count));
  arguments_ += keys.arguments;
  append_argument(arguments_, plan + terms);
  append_argument(arguments_, charges);
  argument_count_ = keys.count + std::size_t{3};
}

std::string Batch::command(Script script) const {
  std::string out;
  append_array_header(out, 2 + argument_count_);
  append_argument(out, script == Script::in_full ? "EVAL" : "EVALSHA");
  append_argument(out, script == Script::in_full ? batch_script : batch_script_sha1);
  return out + arguments_;
}

bool Batch::read_reply(std::string_view reply) const {
  if (reply.size() != sizeof(double) + jobs_.size() + (charge_count_ * packed_state_bytes)) {
    return false;
  }
  const Time now{Micros(static_cast<Micros::rep>(unpack<double>(reply)))};
  for (Job* job : jobs_) {
    job->accepted = unpack<char>(reply) == 'y';
    job->failure = read_job(*job, reply, now);
    reply.remove_prefix(job->charges.size() * packed_state_bytes);
  }
  return true;
}

MaybeFailed Batch::read_job(Job& job, std::string_view reply, Time now) const {
  for (Charge& charge : job.charges) {
    const auto state = unpack_state(reply, charge.demand);
    reply.remove_prefix(packed_state_bytes);
    if (!state) {
      return Failed{Cause::foreign_state,
                    fmt::format("the Redis key {} holds another program's value or a newer format; "
                                "delete it, or choose another prefix",
                                key_of(settings_->prefix, charge))};
    }
    if (!job.accepted && charge.demand.quota.follows_calendar()) {
      const auto boundaries = boundaries_around(charge.demand.quota, built_at_);
      if (now < boundaries.front() || now >= boundaries.back()) {
        return Failed{Cause::store_unavailable,
                      "Redis's clock and this host's are over a day apart; set them right"};
      }
    }
    charge.reading = read(job.operation, job.accepted, charge.demand, *state, now);
  }
  return std::nullopt;
}

}  // namespace ratewell::redis
