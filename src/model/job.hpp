#pragma once

#include <utility>

#include <absl/container/inlined_vector.h>

#include "base/instant.hpp"
#include "base/result.hpp"
#include "model/charge.hpp"

namespace ratewell {

/// One all-or-nothing operation. Its owner keeps it alive until `finish` is called.
class Job {
 public:
  Operation operation = Operation::check;
  /// After this nobody waits for the answer, so the job is neither sent nor decided locally.
  Instant deadline = Instant::max();
  /// No two address the same state.
  absl::InlinedVector<Charge, 2> charges;

  // Filled in by the store.
  bool accepted = false;
  bool degraded = false;
  MaybeFailed failure;

  /// Called exactly once, as the store's last use of the job.
  virtual void finish() = 0;

  void fail(Failed why) {
    failure = std::move(why);
    finish();
  }

 protected:
  ~Job() = default;
};

/// A job for a store that finishes it before `submit` returns.
struct InlineJob final : Job {
  void finish() override {}
};

}  // namespace ratewell
