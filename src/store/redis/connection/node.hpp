#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "store/redis/connection/batch_window.hpp"
#include "store/redis/connection/session.hpp"
#include "store/redis/context.hpp"
#include "store/redis/routing/slots.hpp"
#include "store/redis/script/batch.hpp"

namespace ratewell::redis {

/// A job, with what routing has learnt about it.
struct RoutedJob {
  Job* job;
  /// Known only once calls go by slot.
  Slot slot = 0;
  /// How often it has been redirected.
  int hops = 0;
  /// It follows an ASK.
  bool asking = false;
  /// Its slot is migrating, so it has one key and shares a call with no other key.
  bool alone = false;
  /// In ticks of its node's queue.
  std::int64_t queued_at = 0;
};

/// One Redis server: its connection, its queue and its circuit breaker.
class Node : public std::enable_shared_from_this<Node> {
 public:
  class Owner {
   public:
    /// The node became usable, or unusable and then `fault` says why.
    virtual void on_node_changed(const Fault* fault) = 0;
    /// The server ran none of these, because of where their slots are.
    virtual void on_redirected(Node& node, const Reply& error, std::vector<RoutedJob> jobs) = 0;
    /// Redis has failed the job, which may or may not have run.
    virtual void on_unanswered(Job& job, const Failed& failure) = 0;
    /// A hash tag whose keys the node should serve.
    virtual std::string probe_tag(const Node& node) = 0;

   protected:
    ~Owner() = default;
  };

  Node(Context& context, Owner& owner, HostPort address);

  void connect();
  void submit(RoutedJob routed);
  /// Ends its entries in the health report. For a node that is about to be dropped.
  void retire();

  [[nodiscard]] const HostPort& address() const { return address_; }
  [[nodiscard]] bool is_down() const { return outage_.has_value(); }
  [[nodiscard]] bool is_connecting() const { return !ready_ && !outage_; }
  [[nodiscard]] bool is_idle() const { return waiting_.empty() && calls_.empty(); }

 private:
  struct PendingCall {
    std::vector<RoutedJob> jobs;
    Batch batch;
    Instant launched_at;
    std::size_t charges;
    /// Including earlier calls still in flight.
    std::size_t charges_in_flight;
    /// How it was first sent.
    Batch::Script script = Batch::Script::by_digest;
  };
  using PendingCallHandle = std::list<PendingCall>::iterator;

  void on_usable();
  void on_lost(const Fault& fault);
  void on_fault(const Fault& fault);
  void health_check();

  void gather();
  void flush();
  [[nodiscard]] bool has_room(std::size_t batch_limit) const;
  [[nodiscard]] Batch::Script script_for(const Batch& batch) const;
  [[nodiscard]] bool must_wait(const Job& job);
  std::vector<RoutedJob> take_waiting(std::size_t most_charges);
  void launch(std::vector<RoutedJob> jobs);
  void send(PendingCallHandle call, Batch::Script script);
  void on_reply(PendingCallHandle call, Batch::Script script, const Reply& reply);
  void watch_queue();

  Context& context_;
  Owner& owner_;
  HostPort address_;
  std::string name_;

  std::unique_ptr<Session> session_;
  bool ready_ = false;
  /// The open breaker: set from a failure until a probe succeeds. Jobs do not wait meanwhile.
  MaybeFailed outage_;
  /// For the next probe, or while all is well the next heartbeat.
  std::unique_ptr<Timer> timer_;

  std::deque<RoutedJob> waiting_;
  bool is_gathering_ = false;
  std::unique_ptr<Timer> queue_ticker_;
  bool watching_queue_ = false;
  std::int64_t queue_ticks_ = 0;
  std::list<PendingCall> calls_;
  std::size_t charges_in_flight_ = 0;
  /// Of the calls sent by digest. Such a call is sent again after NOSCRIPT, and a later one on its
  /// state could run before that if another client loads the script meanwhile.
  absl::flat_hash_set<StateId> states_in_flight_;
  /// Those for which a job has had to wait.
  absl::flat_hash_set<StateId> hot_states_;
  BatchWindow window_;
  Micros last_round_trip_{};
};

}  // namespace ratewell::redis
