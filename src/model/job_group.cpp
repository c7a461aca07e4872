#include "model/job_group.hpp"

#include <utility>

#include "base/assert.hpp"

namespace ratewell {

Job& JobGroup::add(std::size_t index, Operation operation, Instant deadline) {
  RATEWELL_ASSERT(unfinished_ == 0);
  Member& member = members_.emplace_back();
  member.index = index;
  member.group = this;
  member.operation = operation;
  if (decides(operation)) member.deadline = deadline;
  return member;
}

void JobGroup::run(absl::FunctionRef<void(Job&)> send, Continuation then) {
  then_ = std::move(then);
  // One more for this function, so that the group outlives the loop.
  unfinished_ = members_.size() + 1;
  for (Member& member : members_) send(member);
  count_down();
}

void JobGroup::count_down() {
  const std::size_t before = unfinished_--;
  RATEWELL_ASSERT(before > 0);
  if (before == 1) std::exchange(then_, nullptr)(std::exchange(members_, {}));
}

}  // namespace ratewell
