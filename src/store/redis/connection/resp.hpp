#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;

namespace ratewell::redis {

struct Reply {
  enum class Kind : std::uint8_t { nil, text, integer, array, error };

  Kind kind = Kind::nil;
  std::string text{};
  std::int64_t integer = 0;
  std::vector<Reply> items{};

  [[nodiscard]] bool is_error() const { return kind == Kind::error; }
  /// Some servers take a script's number for a double, which arrives as a string.
  [[nodiscard]] std::optional<std::int64_t> whole_number() const;

  /// An error's first word, which is the only part that Redis and Valkey agree on. Else empty.
  [[nodiscard]] std::string_view error_code() const;
  [[nodiscard]] bool mentions(std::string_view words) const {
    return text.find(words) != std::string::npos;
  }
  /// Whether this is an error about where a call's keys live, which says nothing of the server.
  [[nodiscard]] bool is_about_slots() const;
};

void append_array_header(std::string& out, std::size_t size);
void append_argument(std::string& out, std::string_view argument);
std::string command(std::initializer_list<std::string_view> arguments);

/// Turns a server's bytes into replies.
class ReplyReader {
 public:
  ReplyReader();

  void feed(std::string_view bytes);
  /// The next whole reply, if there is one and the stream is not `broken`.
  std::optional<Reply> next();
  [[nodiscard]] bool broken() const;

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

}  // namespace ratewell::redis
