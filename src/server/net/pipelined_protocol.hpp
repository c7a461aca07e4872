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
  using Turn = std::uint64_t;

  explicit PipelinedProtocol(Wire& wire) : wire_(&wire) {}

  /// Answers a turn, once. `write(std::string& out, bool is_last)` appends the reply.
  template <class Write>
  void answer(Turn turn, const Write& write) {
    if (wire_ == nullptr) return;
    const bool is_last = ending_ && turn + 1 == first_open_ + turns_.size();
    std::string& early = turns_[turn - first_open_].emplace();
    write(turn == first_open_ ? wire_->output() : early, is_last);
    early_bytes_ += early.size();
    send_ready();
  }

  void wind_down() final { ending_ = true; }
  void on_close() final { wire_ = nullptr; }
  [[nodiscard]] Phase phase() const final;

 protected:
  [[nodiscard]] virtual bool is_in_request() const = 0;

  Turn open_turn();
  [[nodiscard]] bool takes_input() const;
  [[nodiscard]] bool owes_replies() const { return !turns_.empty(); }
  [[nodiscard]] Wire& wire() const { return *wire_; }

 private:
  void send_ready();
  [[nodiscard]] bool has_room() const;

  Wire* wire_;
  /// A reply waits here if it is ready before those ahead of it.
  std::deque<std::optional<std::string>> turns_;
  Turn first_open_ = 0;
  std::size_t early_bytes_ = 0;
  bool has_pipelined_ = false;
  bool ending_ = false;
};

}  // namespace ratewell
