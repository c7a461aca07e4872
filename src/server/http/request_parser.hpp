#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "server/http/message.hpp"

namespace ratewell::http {

inline constexpr std::size_t max_header_bytes = std::size_t{64} * 1024;
inline constexpr std::size_t max_body_bytes = std::size_t{64} * 1024;

/// Reads one connection's requests, one after another. It touches no socket.
class RequestParser {
 public:
  enum class Progress : std::uint8_t {
    needs_more,
    /// The client holds its body back until it is sent "100 Continue".
    awaits_continue,
    complete,
    /// The stream cannot be read any further.
    malformed,
  };

  RequestParser();
  ~RequestParser();

  /// Takes what it can from the front of `input`. What is left must come again, with more.
  Progress feed(std::string_view& input);

  /// After `complete`, until the next `feed`.
  [[nodiscard]] const HttpRequest& request() const;
  /// After `malformed`.
  [[nodiscard]] HttpResponse refusal() const;
  /// Whether part of a request has been taken.
  [[nodiscard]] bool is_in_request() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ratewell::http
