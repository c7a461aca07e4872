#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "ratewell/decision.hpp"
#include "ratewell/request.hpp"
#include "rules/resolve.hpp"
#include "store/store.hpp"

namespace ratewell {

/// One request on its way from the rules through a store to a decision.
///
/// The enforced limits are one job. Each shadow limit then has a job of its own, so that nothing
/// about it, not even a failure, can touch the verdict.
class Call : private Job {
 public:
  /// `store` must outlive the call. Ends in one `deliver`, perhaps before it returns.
  void start(Operation asked, const Request& request, std::shared_ptr<const RuleSet> rules,
             const Digester& digest, Store& store);

  /// Shows each state that the call addressed.
  void for_each_charge(const std::function<void(const Charge&)>& visit) const;

 protected:
  ~Call() = default;
  /// May destroy the call.
  virtual void deliver(Decision decision) = 0;

 private:
  struct ShadowJob final : Job {
    Call* call = nullptr;
    void finish() override { call->on_shadow_finished(); }
  };

  void finish() final;
  void on_shadow_finished();
  [[nodiscard]] bool goes_ahead() const { return accepted && !lacks_attribute_; }
  Decision decide();

  /// Held because the charges point into it, and the rules may be replaced meanwhile.
  std::shared_ptr<const RuleSet> rules_;
  Store* store_ = nullptr;
  Asides asides_;
  bool lacks_attribute_ = false;
  std::vector<ShadowJob> shadows_;
  std::atomic<std::size_t> unfinished_shadows_ = 0;
};

}  // namespace ratewell
