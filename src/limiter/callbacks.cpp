#include "limiter/callbacks.hpp"

#include <list>
#include <utility>

namespace ratewell {
namespace {

// Enough to keep full batches in flight, and few enough that the wait stays in milliseconds.
constexpr std::size_t max_pending = 4096;
// Waking a waiting caller for each callback would cost more than the callbacks do.
constexpr std::size_t wake_every = 512;
constexpr Millis poll_interval(5);

struct Running {
  const Callbacks* owner;
  /// Another limiter's callback, which made the call that this one answers.
  Running* outer;
  std::list<std::pair<Limiter::Callback, Decision>> deferred{};
};
thread_local Running* running = nullptr;

Running* running_for(const Callbacks* owner) {
  Running* frame = running;
  while (frame != nullptr && frame->owner != owner) frame = frame->outer;
  return frame;
}

}  // namespace

void Callbacks::expect() {
  std::unique_lock lock(mutex_);
  while (pending_ >= max_pending && !any_running_on_this_thread())
    has_room_.wait_for(lock, poll_interval);
  ++pending_;
}

void Callbacks::run(Limiter::Callback callback, Decision decision) noexcept {
  if (Running* frame = running_for(this)) {
    frame->deferred.emplace_back(std::move(callback), std::move(decision));
    return;
  }
  Running here{this, running};
  running = &here;
  for (;; here.deferred.pop_front()) {
    if (const auto next = std::exchange(callback, nullptr)) next(std::exchange(decision, {}));
    count_done();
    if (here.deferred.empty()) break;
    std::tie(callback, decision) = std::move(here.deferred.front());
  }
  running = here.outer;
}

bool Callbacks::running_on_this_thread() const { return running_for(this) != nullptr; }

bool Callbacks::any_running_on_this_thread() { return running != nullptr; }

void Callbacks::wait_for_all() {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [this] { return pending_ == 0; });
}

void Callbacks::count_done() {
  const std::scoped_lock lock(mutex_);
  if (--pending_ % wake_every == 0) has_room_.notify_all();
}

}  // namespace ratewell
