#pragma once

#include <functional>
#include <list>
#include <vector>

#include "model/job_group.hpp"
#include "model/reservation_charges.hpp"
#include "store/redis/context.hpp"
#include "store/redis/routing/topology.hpp"

namespace ratewell::redis {

/// One event loop's part in writing the ledgers back to Redis. The context must have a fallback.
class LedgerWriter {
 public:
  LedgerWriter(Context& context, Topology& topology, std::function<void(Job&)> send)
      : context_(context), topology_(topology), send_(std::move(send)) {}

  /// Sends the ledgers of a job's subjects, for the job to follow. False if it must wait, because
  /// another loop has some of them in flight.
  bool send_ahead(const Job& job);

  /// Sends the other ledgers a batch at a time, so that requests are not held up, until there is
  /// nothing left that can be sent.
  void drain();
  [[nodiscard]] bool is_idle() const { return deliveries_.empty() && !is_draining_; }

 private:
  struct Delivery {
    std::vector<outage::WriteBack> entries;
    std::vector<Charge> charges;
    std::list<ReservationCharges> reservations;
    JobGroup jobs;
  };

  void deliver(std::vector<outage::WriteBack> entries,
               std::function<void(bool has_all_arrived)> done);

  /// Tells the ledger of a write-back that failed. Returns whether its entry is done with.
  [[nodiscard]] bool conclude(const Job& job) const;

  Context& context_;
  Topology& topology_;
  std::function<void(Job&)> send_;
  std::list<Delivery> deliveries_;
  bool is_draining_ = false;
};

}  // namespace ratewell::redis
