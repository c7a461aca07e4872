#pragma once

#include <forward_list>

#include "limiter/call.hpp"

namespace ratewell {

/// A check whose plan may have Envoy's own roles. `any_of`, `spent` and `look` have a say in the
/// verdict, so they are asked before the enforced charges. What depends on the verdict follows.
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
  void add_question(std::size_t position);
  [[nodiscard]] Reading reading_of(const JobGroup::Member& job) const;
  /// Returns whether there are any.
  bool add_recordings();
  void ignore_refused_alternatives();

  /// The finished jobs of the `any_of`, `spent` and `look` charges.
  JobGroup::Members prechecks_;
  /// Jobs point into this.
  std::forward_list<Charge> refused_hits_;
};

}  // namespace ratewell
