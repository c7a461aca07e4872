#pragma once

#include <memory>

#include "io/scheduler.hpp"

namespace boost::asio {
class io_context;
}

namespace ratewell {

/// An Asio event loop on a thread of its own, behind a header that is quick to compile.
class EventLoop final : public Scheduler {
 public:
  EventLoop();
  ~EventLoop() override;

  void post(Task task) override;
  std::unique_ptr<Timer> make_timer() override;
  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }

  /// Joins the thread. Tasks not yet run never will, and what lives on the loop may be destroyed.
  void stop();
  [[nodiscard]] bool is_this_thread() const;
  boost::asio::io_context& context();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ratewell
