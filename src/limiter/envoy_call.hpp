#pragma once

#include "limiter/call.hpp"

namespace ratewell {

/// A check whose plan may have Envoy's own roles. `any_of` and `spent` have a say in the verdict,
/// so they are asked before the enforced charges. What depends on the verdict follows them.
class EnvoyCall : public Call {
 public:
  using Call::Call;

 protected:
  ~EnvoyCall() = default;

 private:
  void judge() final;
  void follow_up(std::size_t position) final;
  void on_followed_up(const JobGroup::Member& job) final;
  void conclude() final;

  void on_prechecks(JobGroup::Members jobs);
  void ignore_refused_alternatives();

  /// The finished jobs of the `any_of` and `spent` charges.
  JobGroup::Members prechecks_;
};

}  // namespace ratewell
