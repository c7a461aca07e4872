#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "store/redis/connection/batch_window.hpp"
#include "store/redis/connection/node_connection.hpp"
#include "store/redis/connection/overdue_calls.hpp"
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

/// One Redis server's queue, and the batches made from it.
class Node : public std::enable_shared_from_this<Node>, private NodeConnection::Listener {
 public:
  class Owner {
   public:
    /// The node became usable, or unusable and then `fault` says why.
    virtual void on_node_changed(const Fault* fault) = 0;
    /// The node takes commands again, though it may still count as down.
    virtual void on_node_ready() = 0;
    /// The server ran none of these, because of where their slots are.
    virtual void on_redirected(Node& node, const Reply& error, std::vector<RoutedJob> jobs) = 0;
    /// The job was queued before it was known which keys may share a call.
    virtual void route_again(Job& job) = 0;
    /// Redis has failed the job. Any doubts must be settled later.
    virtual outage::Doubts on_unanswered(Job& job, const Failed& failure, bool may_have_run) = 0;
    /// A hash tag whose keys the node should serve.
    virtual std::string probe_tag(const Node& node) = 0;

   protected:
    ~Owner() = default;
  };

  Node(Context& context, Owner& owner, HostPort address);
  virtual ~Node() = default;

  void connect() { connection_.connect(); }
  void submit(RoutedJob routed);
  /// For a node that is about to be dropped.
  void retire();

  [[nodiscard]] const HostPort& address() const { return connection_.address(); }
  /// Null unless it takes commands.
  [[nodiscard]] Session* session() const { return connection_.session(); }
  [[nodiscard]] bool is_down() const { return connection_.outage().has_value(); }
  [[nodiscard]] bool is_full() const { return connection_.is_full(); }
  [[nodiscard]] const MaybeFailed& outage() const { return connection_.outage(); }
  [[nodiscard]] bool is_connecting() const { return session() == nullptr && !is_down(); }
  [[nodiscard]] bool is_idle() const { return waiting_.empty() && calls_.empty(); }
  [[nodiscard]] std::size_t batch_limit() { return window_.batch_limit(context_.scheduler.now()); }

 private:
  struct PendingCall {
    std::vector<RoutedJob> jobs;
    Batch batch;
    std::uint64_t tag;
    Instant launched_at;
    /// The ledgers' last id when it was launched.
    std::uint64_t ledger_id;
    std::size_t charges;
    /// Including earlier calls still in flight.
    std::size_t charges_in_flight;
    /// How it was first sent.
    Batch::Script script = Batch::Script::by_digest;
    /// Its reply was an error, so none is still to come.
    bool is_answered = false;
    bool was_late = false;
  };
  using PendingCallHandle = std::list<PendingCall>::iterator;

  void on_ready(Micros round_trip, bool has_regrouped) override;
  void on_usable() override { owner_.on_node_changed(nullptr); }
  void on_failed(const Fault& fault, bool began, std::unique_ptr<Session> session) override;
  [[nodiscard]] bool has_calls_in_flight() const override { return !calls_.empty(); }
  std::string probe_tag() override { return owner_.probe_tag(*this); }

  void gather();
  void flush();
  [[nodiscard]] bool has_room(std::size_t batch_limit) const;
  [[nodiscard]] Batch::Script script_for(const Batch& batch) const;
  [[nodiscard]] bool must_wait(const Job& job);
  std::vector<RoutedJob> take_waiting(std::size_t most_charges);
  void launch(std::vector<RoutedJob> jobs);
  [[nodiscard]] Time latest_time_to_run() const;
  void send(PendingCallHandle call, Batch::Script script);
  void on_reply(PendingCallHandle call, Batch::Script script, const Reply& reply);
  [[nodiscard]] bool read_reply(const PendingCall& call, const Reply& reply);
  void allow_for_size(const std::vector<RoutedJob>& jobs);
  void watch_queue();

  Context& context_;
  Owner& owner_;
  NodeConnection connection_;
  OverdueCalls overdue_;

  std::deque<RoutedJob> waiting_;
  bool is_gathering_ = false;
  std::unique_ptr<Timer> queue_ticker_;
  bool watching_queue_ = false;
  std::int64_t queue_ticks_ = 0;
  std::list<PendingCall> calls_;
  std::uint64_t last_tag_ = 0;
  std::size_t charges_in_flight_ = 0;
  /// Of the calls sent by digest. Such a call is sent again after NOSCRIPT, and a later one on its
  /// state could run before that if another client loads the script meanwhile.
  absl::flat_hash_set<StateId> states_in_flight_;
  /// Those for which a job has had to wait.
  absl::flat_hash_set<StateId> hot_states_;
  BatchWindow window_;
  Micros last_round_trip_{};
  /// Of the last reply: when its call was sent, and Redis's time when it ran.
  std::optional<std::pair<Instant, Time>> last_run_;
  /// Until when Redis is given longer than the time-out, because of a job with very many charges.
  Instant patient_until_{};
};

}  // namespace ratewell::redis
