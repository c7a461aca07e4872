#pragma once

#include <functional>

#include "model/job.hpp"

namespace ratewell {

/// Holds state and carries out jobs on it atomically.
class Store {
 public:
  virtual ~Store() = default;

  /// Makes first contact, then reports a fault that only a change of settings can mend, if any.
  virtual void open(const std::function<void(MaybeFailed)>& done) { done(std::nullopt); }

  /// Hands over what should outlive this process, as far as it can. `done` may never be called.
  virtual void close(const std::function<void()>& done) { done(); }

  /// Finishes the job, before returning or later. Jobs on the same states run in order.
  virtual void submit(Job& job) = 0;
  /// Whether every job is finished before `submit` returns.
  [[nodiscard]] virtual bool finishes_at_once() const { return false; }
};

}  // namespace ratewell
