#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "server/net/protocol.hpp"

namespace ratewell {

/// A protocol whose requests run together, and whose replies leave in the order of the requests.
class PipelinedProtocol : public Protocol, public std::enable_shared_from_this<PipelinedProtocol> {
 public:
  using Sequence = std::uint64_t;

  explicit PipelinedProtocol(Transport& transport) : transport_(&transport) {}

  /// Answers the request with this sequence number, once. `write(std::string& out, bool is_last)`
  /// appends the reply.
  template <class Write>
  void answer(Sequence sequence, const Write& write) {
    if (transport_ == nullptr) return;
    const bool is_last = ending_ && sequence + 1 == first_open_ + replies_.size();
    std::string& early = replies_[sequence - first_open_].emplace();
    write(sequence == first_open_ ? transport_->output() : early, is_last);
    early_bytes_ += early.size();
    send_ready();
  }

  void drain() final { ending_ = true; }
  void on_close() final { transport_ = nullptr; }
  [[nodiscard]] Phase phase() const final;

 protected:
  [[nodiscard]] virtual bool is_in_request() const = 0;

  Sequence next_sequence();
  /// For a request that is as much work as a full pipeline.
  void pause_until_answered() { is_paused_ = true; }
  [[nodiscard]] bool takes_input() const;
  [[nodiscard]] bool owes_replies() const { return !replies_.empty(); }
  [[nodiscard]] Transport& transport() const { return *transport_; }

 private:
  void send_ready();
  [[nodiscard]] bool has_room() const;

  Transport* transport_;
  /// A reply waits here if it is ready before those ahead of it.
  std::deque<std::optional<std::string>> replies_;
  Sequence first_open_ = 0;
  std::size_t early_bytes_ = 0;
  bool has_pipelined_ = false;
  bool is_paused_ = false;
  bool ending_ = false;
};

}  // namespace ratewell
