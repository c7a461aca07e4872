#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <vector>

#include <absl/functional/function_ref.h>

#include "model/job.hpp"

namespace ratewell {

/// Runs some jobs side by side, and continues once the last has finished.
class JobGroup {
 public:
  struct Member final : Job {
    /// For the group's owner, to tell which of its charges or parts this is.
    std::size_t index = 0;
    JobGroup* group = nullptr;
    void finish() override { group->count_down(); }
  };
  using Members = std::vector<Member>;
  using Continuation = std::function<void(Members)>;

  /// Valid until the next `add`. The deadline applies only to a check or a peek.
  Job& add(std::size_t index, Operation operation, Instant deadline = Instant::max());

  /// Sends the jobs added so far, and hands them to `then` when they are finished, perhaps before
  /// this returns. It may use the group again, or destroy it.
  void run(absl::FunctionRef<void(Job&)> send, Continuation then);

  [[nodiscard]] bool empty() const { return members_.empty(); }

 private:
  void count_down();

  Members members_;
  std::atomic<std::size_t> unfinished_ = 0;
  Continuation then_;
};

}  // namespace ratewell
