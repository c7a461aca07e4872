#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "io/event_loop.hpp"
#include "store/store.hpp"

namespace ratewell {

/// Closes a store on its loop, and waits a moment for that.
void close_on(EventLoop& loop, Store& store);

/// Makes a store that lives on an event loop usable from any thread, by giving it a loop.
/// Every job must be finished before it is destroyed.
class ThreadedStore final : public Store {
 public:
  explicit ThreadedStore(const std::function<std::shared_ptr<Store>(EventLoop&)>& make_store)
      : inner_(make_store(loop_)) {}
  ~ThreadedStore() override;

  void submit(Job& job) override;

 private:
  void hand_over();

  EventLoop loop_;
  std::shared_ptr<Store> inner_;
  std::mutex mutex_;
  std::vector<Job*> inbox_;
};

}  // namespace ratewell
