#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "io/scheduler.hpp"
#include "store/redis/batch.hpp"
#include "store/redis/health.hpp"
#include "store/redis/session.hpp"
#include "store/redis/settings.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// State in one Redis server. Use it only on its scheduler's thread.
class RedisStore final : public Store {
 public:
  RedisStore(Scheduler& scheduler, std::unique_ptr<Dialer> dialer, const Settings& settings,
             Health& health);

  void open(const std::function<void(MaybeFailed)>& done) override;
  void submit(Job& job) override;

 private:
  struct Flight {
    std::vector<Job*> jobs;
    Batch batch;
  };
  using FlightHandle = std::list<Flight>::iterator;

  void connect();
  void on_ready();
  void on_fault(const Fault& fault);
  void flush();
  void send(FlightHandle flight, Batch::Script script);
  void on_reply(FlightHandle flight, Batch::Script script, const Reply& reply);

  Scheduler& scheduler_;
  std::unique_ptr<Dialer> dialer_;
  const Settings& settings_;
  Health& health_;

  std::function<void(MaybeFailed)> on_opened_;
  std::unique_ptr<Session> session_;
  bool ready_ = false;
  /// Set from a failure until a new connection has proved itself. Jobs fail at once meanwhile.
  MaybeFailed outage_;
  std::unique_ptr<Timer> retry_;

  std::deque<Job*> waiting_;
  bool flush_posted_ = false;
  std::list<Flight> flights_;
};

}  // namespace ratewell::redis
