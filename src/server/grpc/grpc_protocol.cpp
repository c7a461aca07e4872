#include "server/grpc/grpc_protocol.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include <absl/strings/str_replace.h>

#include "base/text.hpp"

namespace ratewell::grpc {
namespace {

constexpr std::uint32_t max_streams = 1024;
constexpr std::size_t max_buffered_bytes = std::size_t{1} << 20U;
constexpr std::chrono::seconds go_away_patience(1);

std::string_view view_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

/// nghttp2 copies the text, and never writes to it.
nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(&text.front()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

/// nghttp2's way in.
struct GrpcProtocol::Callbacks {
  static GrpcProtocol& self(void* user) { return *static_cast<GrpcProtocol*>(user); }

  static int on_begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                              void* user) {
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) self(user).on_new_stream(frame->hd.stream_id);
    return 0;
  }

  /// Adds to a call that is still arriving, and counts the memory.
  template <class Add>
  static void add_to_call(GrpcProtocol& protocol, StreamId id, const Add& add) {
    Stream* stream = protocol.find(id);
    if (stream == nullptr || !stream->call) return;
    protocol.buffered_bytes_ -= stream->call->buffered_bytes();
    add(*stream->call);
    protocol.buffered_bytes_ += stream->call->buffered_bytes();
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                       const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                       std::size_t value_size, std::uint8_t /*flags*/, void* user) {
    add_to_call(self(user), frame->hd.stream_id, [&](IncomingCall& call) {
      call.add_header(view_of(name, name_size), view_of(value, value_size));
    });
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, StreamId id,
                     const std::uint8_t* data, std::size_t size, void* user) {
    add_to_call(self(user), id, [&](IncomingCall& call) { call.add_data(view_of(data, size)); });
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    self(user).greeted_ = true;
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) {
      self(user).on_request_progress(frame->hd.stream_id, ends_stream(*frame));
    } else if (frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0) {
      self(user).go_away();
    }
    return 0;
  }

  static int on_frame_sent(nghttp2_session* session, const nghttp2_frame* frame, void* /*user*/) {
    // We answered before the request ended, so the client need not send the rest.
    if (ends_stream(*frame) &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    }
    return 0;
  }

  static int on_stream_close(nghttp2_session* /*session*/, StreamId id, std::uint32_t /*error*/,
                             void* user) {
    self(user).on_stream_closed(id);
    return 0;
  }

  static ssize_t read_reply(nghttp2_session* session, StreamId id, std::uint8_t* buffer,
                            std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                            void* user) {
    Stream& stream = self(user).streams_.at(id);
    const std::size_t size = stream.unsent.copy(reinterpret_cast<char*>(buffer), room);
    stream.unsent.erase(0, size);
    if (stream.stage == Stage::watching)
      return size > 0 ? static_cast<ssize_t>(size) : ssize_t{NGHTTP2_ERR_DEFERRED};
    if (stream.unsent.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const nghttp2_nv status = field("grpc-status", "0");
      nghttp2_submit_trailer(session, id, &status, 1);
    }
    return static_cast<ssize_t>(size);
  }

  static nghttp2_session* new_session(GrpcProtocol& protocol) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    const int error = nghttp2_session_server_new(&session, callbacks, &protocol);
    nghttp2_session_callbacks_del(callbacks);
    if (error != 0) throw std::bad_alloc();
    return session;
  }
};

GrpcProtocol::GrpcProtocol(Transport& transport, const ConnectionContext& context)
    : transport_(&transport),
      context_(context),
      session_(Callbacks::new_session(*this), nghttp2_session_del),
      timer_(context.worker.scheduler().make_timer()) {
  const nghttp2_settings_entry streams{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams};
  nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, &streams, 1);
  nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0, max_buffered_bytes);
}

void GrpcProtocol::on_input(std::string_view& input) {
  const std::string_view arrived = std::exchange(input, {});
  if (!broken_ && !arrived.empty()) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(&arrived.front());
    if (const auto read = nghttp2_session_mem_recv(session_.get(), bytes, arrived.size());
        read < 0) {
      broken_ = true;
      nghttp2_session_terminate_session(session_.get(), read == NGHTTP2_ERR_BAD_CLIENT_MAGIC
                                                            ? NGHTTP2_PROTOCOL_ERROR
                                                            : NGHTTP2_ENHANCE_YOUR_CALM);
    }
  }
  while (transport_->output().size() < max_unsent_bytes) {
    const std::uint8_t* bytes = nullptr;
    const auto size = nghttp2_session_mem_send(session_.get(), &bytes);
    broken_ = broken_ || size < 0;
    if (size <= 0) break;
    transport_->output() += view_of(bytes, static_cast<std::size_t>(size));
  }
}

void GrpcProtocol::announce_stop() {
  for (auto& [id, stream] : streams_) {
    if (stream.stage == Stage::watching) tell_of_stop(id, stream);
  }
  transport_->wake();
}

void GrpcProtocol::tell_of_stop(StreamId id, Stream& watch) {
  if (!std::exchange(watch.knows_of_stop, true)) watch.unsent += framed(not_serving());
  nghttp2_session_resume_data(session_.get(), id);
}

// First a GOAWAY that refuses nothing, so that calls already on their way are served. The answer to
// the ping then shows that no more are coming.
void GrpcProtocol::drain() {
  if (std::exchange(winding_down_, true)) return;
  nghttp2_submit_shutdown_notice(session_.get());
  nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
  go_away_at_ = context_.worker.scheduler().now() + go_away_patience;
  arm_timer(go_away_at_);
  transport_->wake();
}

void GrpcProtocol::go_away() {
  if (std::exchange(go_away_at_, Instant::max()) == Instant::max()) return;
  nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_.get()), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  for (auto& [id, stream] : streams_) {
    if (stream.stage != Stage::watching) continue;
    tell_of_stop(id, stream);
    enter(stream, Stage::answered, client_deadline());
  }
}

void GrpcProtocol::on_stall() {
  broken_ = true;
  transport_->wake();
}

void GrpcProtocol::on_close() {
  transport_ = nullptr;
  timer_.reset();
}

Protocol::Phase GrpcProtocol::phase() const {
  if (broken_ || (nghttp2_session_want_read(session_.get()) == 0 &&
                  nghttp2_session_want_write(session_.get()) == 0))
    return Phase::finished;
  if (!greeted_) return Phase::receiving;
  return streams_.size() > watching_ ? Phase::working : Phase::idle;
}

GrpcProtocol::Stream* GrpcProtocol::find(StreamId id) {
  const auto found = streams_.find(id);
  return found != streams_.end() ? &found->second : nullptr;
}

void GrpcProtocol::on_new_stream(StreamId id) {
  Stream& stream = streams_[id];
  stream.call.emplace(context_.worker.scheduler().now());
  enter(stream, Stage::arriving, client_deadline());
}

void GrpcProtocol::on_request_progress(StreamId id, bool is_complete) {
  Stream* stream = find(id);
  if (stream == nullptr || !stream->call) return;
  const IncomingCall& incoming = *stream->call;
  if (const auto status = incoming.http_refusal())
    return refuse(id, *stream, *status, {Code::internal, "this is not a gRPC call"});
  if (const auto refusal = incoming.refusal(is_complete)) return answer(id, *refusal);
  if (buffered_bytes_ > max_buffered_bytes || deciding_ >= std::size_t{2} * max_streams) {
    return answer(id,
                  {Code::resource_exhausted, "too many calls are under way on this connection"});
  }
  if (!is_complete)
    return enter(*stream, Stage::arriving, std::min(stream->expires_at, incoming.deadline()));

  const IncomingCall complete = take_call(*stream);
  const CallRequest question = complete.question();
  enter(*stream, Stage::deciding, question.deadline);
  ++deciding_;
  call(context_, question,
       [self = shared_from_this(), id, method = question.method](const Answer& result) {
         --self->deciding_;
         self->answer(id, result, method == Method::watch_health);
       });
}

void GrpcProtocol::on_stream_closed(StreamId id) {
  if (Stream* stream = find(id)) enter(*stream, Stage::answered, Instant::max());
  streams_.erase(id);
}

IncomingCall GrpcProtocol::take_call(Stream& stream) {
  IncomingCall taken = std::exchange(stream.call, std::nullopt).value_or(IncomingCall({}));
  buffered_bytes_ -= taken.buffered_bytes();
  return taken;
}

void GrpcProtocol::enter(Stream& stream, Stage stage, Instant expires_at) {
  if (stage != Stage::arriving && stream.call) take_call(stream);
  if (std::exchange(stream.stage, stage) == Stage::watching) --watching_;
  if (stage == Stage::watching) ++watching_;
  stream.expires_at = expires_at;
  arm_timer(expires_at);
}

void GrpcProtocol::answer(StreamId id, const Answer& answer, bool keeps_watching) {
  Stream* stream = find(id);
  if (transport_ == nullptr || stream == nullptr || stream->stage == Stage::answered) return;
  if (answer.code != Code::ok) return refuse(id, *stream, "200", answer);
  stream->unsent = framed(answer.content);
  stream->knows_of_stop = keeps_watching && answer.content == not_serving();
  keeps_watching && !winding_down_ ? enter(*stream, Stage::watching, Instant::max())
                                   : enter(*stream, Stage::answered, client_deadline());
  const std::array headers{field(":status", "200"), field("content-type", "application/grpc")};
  const nghttp2_data_provider body{{}, Callbacks::read_reply};
  nghttp2_submit_response(session_.get(), id, headers.data(), headers.size(), &body);
  transport_->wake();
}

void GrpcProtocol::refuse(StreamId id, Stream& stream, std::string_view http_status,
                          const Answer& answer) {
  enter(stream, Stage::answered, client_deadline());
  const std::string code = std::to_string(static_cast<int>(answer.code));
  const std::string message = absl::StrReplaceAll(printable(answer.content), {{"%", "%25"}});
  const std::array headers{field(":status", http_status), field("content-type", "application/grpc"),
                           field("grpc-accept-encoding", "identity"), field("grpc-status", code),
                           field("grpc-message", message)};
  nghttp2_submit_response(session_.get(), id, headers.data(), headers.size(), nullptr);
  transport_->wake();
}

Instant GrpcProtocol::client_deadline() const {
  return context_.worker.scheduler().now() + context_.options.clients.client_timeout;
}

void GrpcProtocol::arm_timer(Instant at) {
  if (at >= timer_due_ || !timer_) return;
  timer_due_ = at;
  timer_->set(std::chrono::ceil<Micros>(at - context_.worker.scheduler().now()),
              [this] { expire_streams(); });
}

void GrpcProtocol::expire_streams() {
  const Instant now = context_.worker.scheduler().now();
  timer_due_ = Instant::max();
  if (go_away_at_ <= now) go_away();
  Instant next = go_away_at_;
  for (auto& [id, stream] : streams_) {
    if (stream.expires_at <= now && stream.stage == Stage::answered) {
      // The client never made room for the reply.
      stream.expires_at = Instant::max();
      nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
    } else if (stream.expires_at <= now) {
      answer(id, {Code::deadline_exceeded, stream.stage == Stage::arriving
                                               ? "the request did not arrive in time"
                                               : "the deadline passed before Redis answered"});
    }
    next = std::min(next, stream.expires_at);
  }
  arm_timer(next);
  transport_->wake();
}

}  // namespace ratewell::grpc
