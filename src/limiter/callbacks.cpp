#include "limiter/callbacks.hpp"

#include <list>
#include <utility>

namespace ratewell {
namespace {

// Enough to keep full batches in flight, and few enough that the wait stays in milliseconds.
constexpr std::size_t max_due = 4096;
// Waking a waiting caller for each callback would cost more than the callbacks do.
constexpr std::size_t wake_every = 512;
constexpr Millis longest_doze(5);

struct Running {
  const Callbacks* owner;
  std::list<std::pair<Limiter::Callback, Decision>> deferred{};
};
thread_local Running* running = nullptr;

}  // namespace

void Callbacks::expect() {
  std::unique_lock lock(mutex_);
  while (due_ >= max_due && !running_on_this_thread()) fewer_.wait_for(lock, longest_doze);
  ++due_;
}

void Callbacks::run(Limiter::Callback callback, Decision decision) noexcept {
  if (running_on_this_thread()) {
    running->deferred.emplace_back(std::move(callback), std::move(decision));
    return;
  }
  Running here{this};
  Running* const outer = std::exchange(running, &here);
  for (;; here.deferred.pop_front()) {
    if (const auto next = std::exchange(callback, nullptr)) next(std::exchange(decision, {}));
    count_done();
    if (here.deferred.empty()) break;
    std::tie(callback, decision) = std::move(here.deferred.front());
  }
  running = outer;
}

bool Callbacks::running_on_this_thread() const {
  return running != nullptr && running->owner == this;
}

void Callbacks::wait_for_all() {
  std::unique_lock lock(mutex_);
  fewer_.wait(lock, [this] { return due_ == 0; });
}

void Callbacks::count_done() {
  const std::scoped_lock lock(mutex_);
  if (--due_ % wake_every == 0) fewer_.notify_all();
}

}  // namespace ratewell
