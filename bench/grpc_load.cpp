// Asks Envoy's ShouldRateLimit about one key after another, which h2load cannot.
// Arguments: port, seconds, calls at once, how many keys, the first, and the entries' names.
// It prints the calls, the microseconds, the p50 and p99 of a call, and how many were not allowed.

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <fmt/format.h>

#include "timing.hpp"

namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

std::string field(unsigned number, const std::string& content) {
  return std::string{static_cast<char>((number << 3U) | 2U), static_cast<char>(content.size())} +
         content;
}

nghttp2_nv header(std::string_view name, std::string_view value) {
  // NOLINTBEGIN(*-const-cast): nghttp2 copies them
  const auto bytes = [](const char* text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text));
  };
  // NOLINTEND(*-const-cast)
  return {bytes(name.begin()), bytes(value.begin()), name.size(), value.size(), 0};
}

class Load {
 public:
  explicit Load(const std::vector<std::string>& arguments)
      : duration_(std::stoi(arguments.at(2))),
        at_once_(std::stoul(arguments.at(3))),
        keys_(std::stol(arguments.at(4))),
        next_key_(std::stol(arguments.at(5))),
        names_(arguments.begin() + 6, arguments.end()) {
    socket_.connect(
        {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(std::stoi(arguments[1]))});
    socket_.set_option(asio::ip::tcp::no_delay(true));
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session* session = nullptr;
    nghttp2_session_client_new(&session, callbacks, this);
    session_.reset(session);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, 0, nullptr, 0);
    nghttp2_session_set_local_window_size(session, 0, 0, NGHTTP2_MAX_WINDOW_SIZE);
  }

  void run() {
    const auto start = Clock::now();
    do {
      while (calls_.size() < at_once_ && Clock::now() < start + duration_) ask();
      if (!calls_.empty()) exchange();
    } while (!calls_.empty() || Clock::now() < start + duration_);
    std::ranges::sort(took_);
    fmt::print("{} {} {} {} {}\n", took_.size(), (Clock::now() - start) / microseconds(1),
               took_.at(took_.size() / 2), took_.at(took_.size() * 99 / 100),
               took_.size() - allowed_);
  }

 private:
  struct Call {
    std::string body;
    Clock::time_point sent_at;
  };

  void ask() {
    const std::string value = fmt::format("user-{}", next_key_++ * 7919 % keys_);
    std::string entries;
    for (const std::string& name : names_) entries += field(1, field(1, name) + field(2, value));
    const std::string message = field(1, "edge") + field(2, entries);
    const std::array headers{
        header(":method", "POST"),
        header(":scheme", "http"),
        header(":authority", "localhost"),
        header(":path", "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"),
        header("content-type", "application/grpc"),
        header("te", "trailers")};
    const nghttp2_data_provider body{{}, give_body};
    const int stream = nghttp2_submit_request(session_.get(), nullptr, headers.data(),
                                              headers.size(), &body, nullptr);
    calls_[stream] = {std::string(4, '\0') + static_cast<char>(message.size()) + message,
                      Clock::now()};
  }

  void exchange() {
    std::string out;
    const std::uint8_t* data = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_.get(), &data)) > 0;)
      out.append(data, data + size);
    asio::write(socket_, asio::buffer(out));
    const std::size_t size = socket_.read_some(asio::buffer(received_));
    if (nghttp2_session_mem_recv(session_.get(), received_.data(), size) < 0)
      throw std::runtime_error("not HTTP/2");
  }

  static ssize_t give_body(nghttp2_session* /*session*/, int stream, std::uint8_t* out,
                           std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                           void* self) {
    std::string& body = static_cast<Load*>(self)->calls_.at(stream).body;
    const std::size_t size = body.copy(reinterpret_cast<char*>(out), room);
    if (body.erase(0, size).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  /// After its frame's five bytes, a reply starts with field 1, which is 1 for OK.
  static int on_data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, int /*stream*/,
                     const std::uint8_t* data, std::size_t size, void* self) {
    if (size > 6 && data[5] == 8 && data[6] == 1) ++static_cast<Load*>(self)->allowed_;
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, int stream, std::uint32_t /*error*/,
                      void* self) {
    Load& load = *static_cast<Load*>(self);
    load.took_.push_back((Clock::now() - load.calls_.extract(stream).mapped().sent_at) /
                         microseconds(1));
    return 0;
  }

  std::chrono::seconds duration_;
  std::size_t at_once_;
  std::int64_t keys_;
  std::int64_t next_key_;
  std::vector<std::string> names_;

  asio::io_context context_;
  asio::ip::tcp::socket socket_{context_};
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr,
                                                                        nghttp2_session_del};
  std::vector<std::uint8_t> received_ = std::vector<std::uint8_t>(std::size_t{1} << 20U);
  absl::flat_hash_map<int, Call> calls_;
  std::vector<std::int64_t> took_;
  std::size_t allowed_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  return bench::run([&] {
    Load({argv, argv + argc}).run();
    return true;
  });
}
