#pragma once

#include <memory>
#include <string>

#include "store/redis/connection/back_off.hpp"
#include "store/redis/connection/circuit_breaker.hpp"
#include "store/redis/connection/session.hpp"
#include "store/redis/context.hpp"

namespace ratewell::redis {

/// Keeps one server connected: the handshake, health checks, and probes while it fails.
class NodeConnection {
 public:
  class Listener {
   public:
    /// A new session takes commands. In an outage, that is for the ledger and the heartbeat alone.
    virtual void on_ready(Micros round_trip, bool has_regrouped) = 0;
    /// The first contact has succeeded, or an outage has ended.
    virtual void on_usable() = 0;
    /// `session` may still bring replies. `began` is false if there already was an outage.
    virtual void on_failed(const Fault& fault, bool began, std::unique_ptr<Session> session) = 0;
    [[nodiscard]] virtual bool has_calls_in_flight() const = 0;
    virtual std::string probe_tag() = 0;

   protected:
    ~Listener() = default;
  };

  NodeConnection(Context& context, Listener& listener, HostPort address);

  void connect();
  void fail(const Fault& fault);
  /// Ends its entries in the health report.
  void retire();

  /// Null unless it is ready for commands.
  [[nodiscard]] Session* session() const { return is_ready_ ? session_.get() : nullptr; }
  /// Set from a failure until the breaker closes.
  [[nodiscard]] const MaybeFailed& outage() const { return outage_; }
  /// Its last failure was for lack of memory, so it can still be read.
  [[nodiscard]] bool is_full() const { return outage_ && was_full_; }
  [[nodiscard]] const HostPort& address() const { return address_; }

 private:
  void on_proven();
  void log_in_again_if_need_be();
  void check_health();
  void check_health_after(std::size_t intervals);
  void note_policy(const Reply& info);
  void on_healthy(Micros round_trip);
  void on_lost(const Fault& fault);

  Context& context_;
  Listener& listener_;
  HostPort address_;
  std::string name_;

  std::unique_ptr<Session> session_;
  /// What the session has logged in with.
  Credentials credentials_;
  bool is_ready_ = false;
  bool has_regrouped_ = false;
  bool is_asking_info_ = false;
  bool answers_info_ = true;
  bool was_full_ = false;
  MaybeFailed outage_;
  CircuitBreaker breaker_;
  BackOff back_off_;
  /// For the next connection or health check.
  std::unique_ptr<Timer> timer_;
};

}  // namespace ratewell::redis
