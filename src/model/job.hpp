#pragma once

#include <functional>
#include <utility>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "base/instant.hpp"
#include "base/result.hpp"
#include "model/charge.hpp"

namespace ratewell {

/// One all-or-nothing operation on some charges, which it borrows. Its owner keeps it and them
/// alive until `finish` is called.
class Job {
 public:
  Operation operation = Operation::check;
  /// After this nobody waits for the answer, so the job is neither sent nor decided locally.
  Instant deadline = Instant::max();
  /// A peek at a limit that the reply to a denied check will list. It may be as old as that denial.
  bool is_for_a_denial = false;
  /// No two address the same state. Those of a reservation are in the order of
  /// `ReservationCharges`.
  absl::InlinedVector<std::reference_wrapper<const Charge>, 2> charges;
  /// For an undo or a write-back: one for each charge.
  std::vector<Receipt> receipts;

  // Filled in by the store.
  /// One for each charge.
  absl::InlinedVector<Reading, 2> readings;
  bool accepted = false;
  bool degraded = false;
  /// What Redis has added to a rate for a settlement. Below 0, it gave that back.
  Amount excess = 0;
  MaybeFailed failure;

  void add(std::reference_wrapper<const Charge> charge) {
    charges.push_back(charge);
    readings.emplace_back();
  }
  void add(std::reference_wrapper<const Charge> charge, const Receipt& receipt) {
    add(charge);
    receipts.push_back(receipt);
  }

  [[nodiscard]] std::size_t size() const { return charges.size(); }
  [[nodiscard]] const Charge& charge(std::size_t i) const { return charges[i]; }
  /// Whether it renews or settles a reservation, now or as a write-back. It then has that
  /// reservation's charges under one limit, and no others.
  [[nodiscard]] bool is_amendment() const {
    return amends(operation) ||
           (operation == Operation::write_back && charges.back().get().hold != nullptr);
  }

  /// Pairs charge `i` with its state and any receipt.
  [[nodiscard]] Account account(std::size_t i, State& state) const {
    return {&charge(i).demand, &state, receipts.empty() ? nullptr : &receipts[i]};
  }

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
