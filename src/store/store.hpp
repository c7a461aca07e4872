#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include <absl/container/inlined_vector.h>

#include "algorithms/state.hpp"
#include "base/instant.hpp"
#include "base/result.hpp"
#include "ratewell/options.hpp"

namespace ratewell {

/// 128 bits of a cryptographic digest of a subject. Stores never see the subject itself.
using Digest = std::array<std::uint8_t, 16>;

/// One limit's part in a job. The state that it addresses belongs to the limit's name, the quota's
/// algorithm, period, alignment and zone, and the subject.
struct Charge {
  std::string_view limit;
  Digest subject{};
  Demand demand;
  /// Unset, the store's default applies.
  std::optional<OnStoreFailure> on_store_failure{};
  /// Filled in by the store.
  Reading reading{};
};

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

/// Holds state and carries out jobs on it atomically.
class Store {
 public:
  virtual ~Store() = default;

  /// Makes first contact, then reports a fault that only a change of settings can mend, if any.
  virtual void open(const std::function<void(MaybeFailed)>& done) { done(std::nullopt); }

  /// Finishes the job, before returning or later. Jobs on the same states run in order.
  virtual void submit(Job& job) = 0;
  /// Whether every job is finished before `submit` returns.
  [[nodiscard]] virtual bool finishes_at_once() const { return false; }
};

}  // namespace ratewell
