#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "limiter/lockouts.hpp"
#include "limiter/reservations.hpp"
#include "model/job_group.hpp"
#include "model/plan.hpp"
#include "ratewell/decision.hpp"
#include "store/store.hpp"

namespace ratewell {

/// What a call needs besides its plan.
struct CallOptions {
  Operation operation;
  /// Held because the plan points into them, and they may be replaced meanwhile.
  std::shared_ptr<const void> rules{};
  Instant deadline = Instant::max();
};

/// One request on its way from a plan through a store to a decision. The enforced charges are one
/// job. Each shadow charge then has its own, since what it does depends on the verdict.
class Call {
 public:
  /// The store must outlive the call.
  Call(Store& store, CallOptions options) : store_(store), options_(std::move(options)) {
    if (options_.operation == Operation::reserve) options_.operation = Operation::check;
  }

  /// To be filled in before `start`.
  Plan plan;

  /// Ends in one `deliver`, perhaps before this returns.
  void start();

 protected:
  ~Call() = default;

  // The steps, in order. `EnvoyCall` extends them.
  virtual void judge();
  /// Adds the jobs that depend on the verdict, for the charge at this position of the plan.
  virtual void follow_up(std::size_t position);
  virtual void on_followed_up(const JobGroup::Member& job);
  virtual void conclude();
  /// May destroy the call.
  virtual void deliver(Decision&& decision) = 0;

  [[nodiscard]] bool goes_ahead() const { return !is_denied_ && !failure_; }
  [[nodiscard]] bool has_failed() const { return failure_.has_value(); }
  void deny() { is_denied_ = true; }
  /// Copies the job's degraded flag, and any failure.
  void merge_status(const Job& job);

  /// Adds a job for the charge at this position of the plan to the next `run_jobs`.
  Job& add_job(std::size_t position, Operation operation);
  /// The same for another charge, which must outlive the job. It has no deadline.
  void add_job(std::size_t position, Operation operation, const Charge& other) {
    side_jobs_.add(position, operation).add(other);
  }
  void run_jobs(JobGroup::Continuation then);

  /// What the decision will say of the charge at this position.
  LimitDecision& limit_at(std::size_t position) { return decision_.limits[position]; }
  void report(std::size_t position, const Reading& reading);

 private:
  struct EnforcedJob final : Job {
    explicit EnforcedJob(Call& owner) : call(owner) {}
    void finish() override { call.on_enforced(); }
    Call& call;
  };

  void add_charge(Job& job, std::size_t position);
  /// For what `add_charge` added, whose readings start at `first`. Returns where the next start.
  std::size_t report_charge(const Job& job, std::size_t first, std::size_t position);
  /// Whether an earlier call has made the reservation under this limit, which is then answered.
  bool answer_repeat(const Job& job, std::size_t first, std::size_t position);
  bool find_repeats();
  void amend();
  void report_block();
  void note_reservation();
  void on_enforced();
  void start_lockouts();

  Store& store_;
  CallOptions options_;
  EnforcedJob enforced_{*this};
  JobGroup side_jobs_;
  Lockouts lockouts_;
  CallReservation reservation_;
  bool is_denied_ = false;
  MaybeFailed failure_;
  Decision decision_;
};

}  // namespace ratewell
