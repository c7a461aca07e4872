#include "limiter/threaded_store.hpp"

#include <future>
#include <utility>

namespace ratewell {

void close_on(EventLoop& loop, Store& store) {
  const auto closed = std::make_shared<std::promise<void>>();
  const auto outcome = closed->get_future();
  loop.post([&store, closed] { store.close([closed] { closed->set_value(); }); });
  outcome.wait_for(std::chrono::seconds(2));
}

ThreadedStore::~ThreadedStore() {
  close_on(loop_, *inner_);
  loop_.stop();
}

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
