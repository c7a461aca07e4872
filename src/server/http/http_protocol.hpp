#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "server/http/api.hpp"
#include "server/http/request_parser.hpp"
#include "server/http/responder.hpp"
#include "server/protocol.hpp"

namespace ratewell::http {

/// HTTP/1.1 with keep-alive and pipelining: requests run together, and replies leave in order.
class HttpProtocol final : public Protocol,
                           public Responder::Sink,
                           public std::enable_shared_from_this<HttpProtocol> {
 public:
  HttpProtocol(Wire& wire, const Api& api) : wire_(&wire), api_(api) {}

  void on_input(std::string_view& input) override;
  void wind_down() override;
  void on_stall() override;
  void on_close() override { wire_ = nullptr; }
  [[nodiscard]] Phase phase() const override;

  void answer(std::uint64_t sequence, HttpResponse response) override;

 private:
  struct Turn {
    Framing framing;
    std::optional<HttpResponse> response{};
  };

  Responder open_turn(Framing framing);
  [[nodiscard]] bool takes_input() const;

  Wire* wire_;
  const Api& api_;
  RequestParser parser_;
  std::deque<Turn> turns_;
  /// The sequence number of the front turn.
  std::uint64_t next_to_send_ = 0;
  /// Of replies that are ready, and wait for one before them.
  std::size_t bytes_out_of_turn_ = 0;
  bool owes_continue_ = false;
  bool ending_ = false;
};

}  // namespace ratewell::http
