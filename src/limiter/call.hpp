#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "model/plan.hpp"
#include "ratewell/decision.hpp"
#include "store/store.hpp"

namespace ratewell {

/// One request on its way from a plan through a store to a decision.
///
/// The enforced charges are one job. Any other has jobs of its own: before that one if it has a say
/// in the verdict, and after it for what depends on the verdict.
class Call : private Job {
 public:
  /// What a call needs besides its plan.
  struct Setting {
    Operation operation;
    /// Held because the plan points into them, and they may be replaced meanwhile.
    std::shared_ptr<const void> rules{};
    Instant deadline = Instant::max();
  };

  /// `make_plan(Plan&)` fills in the plan or fails. `store` must outlive the call, which ends in
  /// one `deliver`, perhaps before this returns.
  template <class MakePlan>
  void start(const MakePlan& make_plan, Setting setting, Store& store) {
    if (MaybeFailed refusal = make_plan(plan_)) return deliver({std::move(*refusal)});
    setting_ = std::move(setting);
    store_ = &store;
    run_preliminaries();
  }

 protected:
  ~Call() = default;
  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// May destroy the call.
  virtual void deliver(Decision&& decision) = 0;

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

  void run_preliminaries();
  void run_enforced();
  void finish() final;
  void follow_up(PlannedCharge& planned);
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
