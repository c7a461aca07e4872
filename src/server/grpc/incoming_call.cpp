#include "server/grpc/incoming_call.hpp"

#include <boost/endian/conversion.hpp>

namespace ratewell::grpc {
namespace {

// A flag for compression, and the length.
constexpr std::size_t prefix_bytes = 5;
constexpr std::size_t max_header_list_bytes = std::size_t{64} * 1024;

}  // namespace

void IncomingCall::add_header(std::string_view name, std::string_view value) {
  header_bytes_ += name.size() + value.size();
  if (name == ":path") method_ = method_at(value);
  if (name == ":method") is_post_ = value == "POST";
  if (name == "content-type") is_grpc_ = value.starts_with("application/grpc");
  if (name == "authorization") authorization_ = value;
  if (name == "x-request-id") request_id_ = value;
  if (name == "traceparent") traceparent_ = value;
  if (name == "grpc-timeout") {
    const auto timeout = parse_timeout(value);
    has_bad_timeout_ = !timeout;
    if (timeout) deadline_ = arrived_at_ + *timeout;
  }
}

void IncomingCall::add_data(std::string_view data) { data_ += data; }

std::optional<std::string_view> IncomingCall::http_refusal() const {
  if (!is_post_) return "405";
  if (!is_grpc_) return "415";
  return std::nullopt;
}

std::optional<Answer> IncomingCall::refusal(bool is_complete) const {
  if (header_bytes_ > max_header_list_bytes)
    return Answer{Code::resource_exhausted, "the metadata is above 64 KiB"};
  if (!method_)
    return Answer{Code::unimplemented, "this serves ShouldRateLimit v3 and grpc.health.v1"};
  if (has_bad_timeout_) return Answer{Code::internal, "grpc-timeout is malformed"};

  if (data_.size() >= prefix_bytes) {
    const std::size_t length =
        boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&data_[1]));
    if (data_[0] != 0) return Answer{Code::unimplemented, "compressed messages are not taken"};
    if (length > max_message_bytes)
      return Answer{Code::resource_exhausted, "the message is above 64 KiB"};
    if (message().size() > length)
      return Answer{Code::unimplemented, "this method takes one message"};
    if (message().size() == length) return std::nullopt;
  }
  if (is_complete) return Answer{Code::internal, "the call ended before its message did"};
  return std::nullopt;
}

std::string_view IncomingCall::message() const {
  return std::string_view(data_).substr(prefix_bytes);
}

std::string framed(std::string_view message) {
  std::string frame(prefix_bytes, '\0');
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(&frame[1]),
                               static_cast<std::uint32_t>(message.size()));
  return frame.append(message);
}

}  // namespace ratewell::grpc
