#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "server/grpc/methods.hpp"

namespace ratewell::grpc {

inline constexpr std::size_t max_message_bytes = std::size_t{64} * 1024;

/// One call's request, as its headers and data arrive.
class IncomingCall {
 public:
  explicit IncomingCall(Instant now) : arrived_at_(now) {}

  void add_header(std::string_view name, std::string_view value);
  void add_data(std::string_view data);

  /// If this is no gRPC call at all, the HTTP status that says so.
  [[nodiscard]] std::optional<std::string_view> http_refusal() const;
  /// Why it cannot be served, as soon as that is clear from what has arrived.
  [[nodiscard]] std::optional<Answer> refusal(bool is_complete) const;
  /// For a complete call with no refusal. It points into this object.
  [[nodiscard]] CallRequest question() const {
    return {method_.value_or(Method()),
            message(),
            authorization_,
            deadline_,
            request_id_,
            traceparent_};
  }

  [[nodiscard]] Instant deadline() const { return deadline_; }
  [[nodiscard]] std::size_t buffered_bytes() const {
    return data_.size() + authorization_.size() + request_id_.size() + traceparent_.size();
  }

 private:
  [[nodiscard]] std::string_view message() const;

  Instant arrived_at_;
  Instant deadline_ = Instant::max();
  std::optional<Method> method_;
  bool is_post_ = false;
  bool is_grpc_ = false;
  bool has_bad_timeout_ = false;
  std::size_t header_bytes_ = 0;
  std::string authorization_;
  std::string request_id_;
  std::string traceparent_;
  std::string data_;
};

/// A message with gRPC's prefix.
std::string framed(std::string_view message);

}  // namespace ratewell::grpc
