#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "ratewell/decision.hpp"
#include "rules/plan.hpp"
#include "store/store.hpp"

namespace ratewell {

/// One request on its way from a plan through a store to a decision.
///
/// The enforced charges are one job. Any other has a job of its own: before that one if it is one
/// of several that may let the request in, and otherwise after it, where it cannot touch the
/// verdict.
class Call : private Job {
 public:
  /// What a call needs besides its plan.
  struct Setting {
    Operation operation;
    /// Held because the plan points into them, and they may be replaced meanwhile.
    std::shared_ptr<const void> rules;
    Instant deadline = Instant::max();
  };

  /// `store` must outlive the call. Ends in one `deliver`, perhaps before it returns.
  void start(Result<Plan> plan, Setting setting, Store& store);

  /// Shows each state that the call addressed.
  void for_each_charge(const std::function<void(const Charge&)>& visit) const;

 protected:
  ~Call() = default;
  /// May destroy the call.
  virtual void deliver(Decision decision) = 0;

 private:
  using Step = void (Call::*)();

  struct SideJob final : Job {
    Call* call = nullptr;
    PlannedCharge* planned = nullptr;
    void finish() override;
  };

  void add_side_job(PlannedCharge& planned, Operation side_operation);
  void run_side_jobs(Step then);
  void count_down();

  void run_enforced();
  void finish() final;
  void conclude();
  [[nodiscard]] bool goes_ahead() const { return accepted && !refused_ && !failure; }

  Plan plan_;
  Setting setting_{};
  Store* store_ = nullptr;
  /// Denied whatever the enforced charges say.
  bool refused_ = false;

  std::vector<SideJob> side_jobs_;
  std::atomic<std::size_t> unfinished_ = 0;
  Step then_ = nullptr;
};

}  // namespace ratewell
