#include "limiter/threaded_store.hpp"

#include <utility>

namespace ratewell {

void ThreadedStore::submit(Job& job) {
  const std::scoped_lock lock(mutex_);
  inbox_.push_back(&job);
  if (inbox_.size() == 1) loop_.post([this] { hand_over(); });
}

void ThreadedStore::hand_over() {
  std::unique_lock lock(mutex_);
  const std::vector<Job*> jobs = std::exchange(inbox_, {});
  lock.unlock();
  for (Job* job : jobs) inner_->submit(*job);
}

}  // namespace ratewell
