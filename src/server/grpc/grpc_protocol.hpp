#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <absl/container/node_hash_map.h>

#include "server/connection_context.hpp"
#include "server/grpc/incoming_call.hpp"
#include "server/net/protocol.hpp"

struct nghttp2_session;

namespace ratewell::grpc {

/// gRPC over HTTP/2. nghttp2 does the framing, flow control and pings, and guards against floods.
class GrpcProtocol final : public Protocol, public std::enable_shared_from_this<GrpcProtocol> {
 public:
  GrpcProtocol(Transport& transport, const ConnectionContext& context);

  void on_input(std::string_view& input) override;
  void announce_stop() override;
  void drain() override;
  void on_stall() override;
  void on_close() override;
  [[nodiscard]] Phase phase() const override;

 private:
  using StreamId = std::int32_t;
  struct Callbacks;

  enum class Stage : std::uint8_t { arriving, deciding, watching, answered };
  struct Stream {
    /// While it arrives.
    std::optional<IncomingCall> call;
    Stage stage = Stage::arriving;
    /// When we give up on this stage.
    Instant expires_at = Instant::max();
    std::string unsent{};
    /// For a health watch, which is told once.
    bool knows_of_stop = false;
  };

  Stream* find(StreamId id);
  void on_new_stream(StreamId id);
  void on_request_progress(StreamId id, bool is_complete);
  void on_stream_closed(StreamId id);
  IncomingCall take_call(Stream& stream);
  void enter(Stream& stream, Stage stage, Instant expires_at);

  void answer(StreamId id, const Answer& answer, bool keeps_watching = false);
  void refuse(StreamId id, Stream& stream, std::string_view http_status, const Answer& answer);
  void expire_streams();
  void tell_of_stop(StreamId id, Stream& watch);
  void go_away();
  void arm_timer(Instant at);
  [[nodiscard]] Instant client_deadline() const;

  Transport* transport_;
  ConnectionContext context_;
  absl::node_hash_map<StreamId, Stream> streams_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  bool greeted_ = false;
  bool broken_ = false;
  bool winding_down_ = false;
  /// When to send the last GOAWAY, if the client has not acknowledged the first by then.
  Instant go_away_at_ = Instant::max();

  /// Decisions under way. Their streams may be gone, so that resets cannot pile up work.
  std::size_t deciding_ = 0;
  std::size_t watching_ = 0;
  std::size_t buffered_bytes_ = 0;
  std::unique_ptr<Timer> timer_;
  Instant timer_due_ = Instant::max();
};

}  // namespace ratewell::grpc
