#include "io/event_loop.hpp"

#include <thread>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace ratewell {
namespace {

namespace asio = boost::asio;

class AsioTimer final : public Timer {
 public:
  explicit AsioTimer(asio::io_context& context) : timer_(context) {}

  void set(std::chrono::microseconds delay, Task task) override {
    // Asio cannot cancel a wait that has already expired, so the task is what gets dropped.
    task_ = std::make_shared<Task>(std::move(task));
    timer_.expires_after(delay);
    timer_.async_wait([wanted = std::weak_ptr(task_)](const boost::system::error_code& /*error*/) {
      if (const auto due = wanted.lock()) std::exchange(*due, nullptr)();
    });
  }

 private:
  asio::steady_timer timer_;
  std::shared_ptr<Task> task_;
};

}  // namespace

struct EventLoop::Impl {
  asio::io_context context{1};
  // Asio opens its own descriptors for the first timer or socket. Later there may be none left.
  asio::steady_timer first_timer{context};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{context.get_executor()};
  std::thread thread{[this] { context.run(); }};
};

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {}

EventLoop::~EventLoop() { stop(); }

void EventLoop::post(Task task) { asio::post(impl_->context, std::move(task)); }

std::unique_ptr<Timer> EventLoop::make_timer() {
  return std::make_unique<AsioTimer>(impl_->context);
}

void EventLoop::stop() {
  impl_->context.stop();
  if (impl_->thread.joinable()) impl_->thread.join();
}

bool EventLoop::is_this_thread() const {
  return impl_->context.get_executor().running_in_this_thread();
}

asio::io_context& EventLoop::context() { return impl_->context; }

}  // namespace ratewell
