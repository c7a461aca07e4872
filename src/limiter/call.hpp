#pragma once

#include "ratewell/decision.hpp"
#include "ratewell/request.hpp"
#include "rules/resolve.hpp"
#include "store/store.hpp"

namespace ratewell {

/// One request on its way from the rules through a store to a decision.
class Call : public Job {
 public:
  /// `rules` and `store` must outlive the call. Ends in one `deliver`, perhaps before it returns.
  void start(Operation asked, const Request& request, const RuleSet& rules, const Digester& digest,
             Store& store);

 protected:
  ~Call() = default;
  /// May destroy the call.
  virtual void deliver(Decision decision) = 0;

 private:
  void finish() final;
  Decision decide();

  Unjudged unjudged_;
};

}  // namespace ratewell
