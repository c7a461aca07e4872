#include "store/redis/redis_store.hpp"

#include <utility>

#include <fmt/format.h>

#include "store/redis/handshake.hpp"

namespace ratewell::redis {
namespace {

// Two, so that Redis works on one batch while we read the last reply and gather the next.
constexpr std::size_t max_flights = 2;
constexpr std::size_t max_waiting = 32'768;
constexpr std::chrono::milliseconds retry_interval(100);

}  // namespace

RedisStore::RedisStore(Scheduler& scheduler, std::unique_ptr<Dialer> dialer,
                       const Settings& settings, Health& health)
    : scheduler_(scheduler),
      dialer_(std::move(dialer)),
      settings_(settings),
      health_(health),
      retry_(scheduler.make_timer()) {}

void RedisStore::open(const std::function<void(MaybeFailed)>& done) {
  on_opened_ = done;
  connect();
}

void RedisStore::submit(Job& job) {
  if (outage_) return job.fail(*outage_);
  if (waiting_.size() >= max_waiting) {
    return job.fail({Cause::overloaded, "too many calls are waiting for Redis; try again"});
  }
  waiting_.push_back(&job);
  // Posted, so that everything read in this turn of the loop goes in the same call.
  if (std::exchange(flush_posted_, true)) return;
  scheduler_.post([this] {
    flush_posted_ = false;
    flush();
  });
}

void RedisStore::connect() {
  session_ = std::make_unique<Session>(scheduler_, *dialer_, settings_.location.address,
                                       settings_.timeout, [this](const Fault& fault) {
                                         // Redis and proxies close idle connections. That is no
                                         // failure unless we cannot return.
                                         if (std::exchange(ready_, false) && flights_.empty())
                                           return connect();
                                         on_fault(fault);
                                       });
  shake_hands(*session_, settings_,
              [this](const std::optional<Fault>& fault) { fault ? on_fault(*fault) : on_ready(); });
}

void RedisStore::on_ready() {
  ready_ = true;
  if (std::exchange(outage_, std::nullopt)) health_.report_up(settings_.location.address.text());
  if (on_opened_) std::exchange(on_opened_, nullptr)(std::nullopt);
  flush();
}

void RedisStore::on_fault(const Fault& fault) {
  const std::string server = settings_.location.address.text();
  const Failed failure{Cause::store_unavailable,
                       fmt::format("Redis at {} is unusable: {}", server, fault.message)};
  session_.reset();
  ready_ = false;
  const bool is_news = !std::exchange(outage_, failure);
  if (on_opened_ && fault.is_misconfiguration) return std::exchange(on_opened_, nullptr)(failure);
  if (is_news) health_.report_down(server, failure.message);
  if (on_opened_) std::exchange(on_opened_, nullptr)(std::nullopt);
  retry_->set(retry_interval, [this] { connect(); });

  // A call in flight may have run, so it is never sent again.
  for (const Flight& flight : std::exchange(flights_, {})) {
    for (Job* job : flight.jobs) job->fail(failure);
  }
  for (Job* job : std::exchange(waiting_, {})) job->fail(failure);
}

void RedisStore::flush() {
  while (ready_ && !waiting_.empty() && flights_.size() < max_flights) {
    std::vector<Job*> jobs;
    for (std::size_t charges = 0; !waiting_.empty(); waiting_.pop_front()) {
      charges += waiting_.front()->charges.size();
      if (charges > max_batch_charges && !jobs.empty()) break;
      jobs.push_back(waiting_.front());
    }
    send(flights_.insert(flights_.end(), {jobs, Batch(jobs, settings_)}), Batch::Script::by_digest);
  }
}

void RedisStore::send(FlightHandle flight, Batch::Script script) {
  session_->send(flight->batch.command(script),
                 [this, flight, script](const Reply& reply) { on_reply(flight, script, reply); });
}

void RedisStore::on_reply(FlightHandle flight, Batch::Script script, const Reply& reply) {
  if (reply.error_code() == "NOSCRIPT" && script == Batch::Script::by_digest) {
    return send(flight, Batch::Script::in_full);
  }
  if (reply.is_error()) return on_fault(fault_from(reply));
  if (!flight->batch.read_reply(reply)) return on_fault({"its reply makes no sense"});
  const std::vector<Job*> jobs = std::move(flight->jobs);
  flights_.erase(flight);
  flush();
  for (Job* job : jobs) job->finish();
}

}  // namespace ratewell::redis
