#include "store/redis/connection/resp.hpp"

#include <cmath>
#include <new>
#include <span>

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <hiredis/hiredis.h>

namespace ratewell::redis {
namespace {

// The reader bounds the depth.
Reply convert(const redisReply& raw) {
  switch (raw.type) {
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS:
      return {.kind = Reply::Kind::text, .text = {raw.str, raw.len}};
    case REDIS_REPLY_ERROR:
      return {.kind = Reply::Kind::error, .text = {raw.str, raw.len}};
    case REDIS_REPLY_INTEGER:
      return {.kind = Reply::Kind::integer, .integer = raw.integer};
    case REDIS_REPLY_ARRAY: {
      Reply array{.kind = Reply::Kind::array};
      for (const redisReply* item : std::span(raw.element, raw.elements)) {
        array.items.push_back(convert(*item));
      }
      return array;
    }
    default:
      return {};
  }
}

void append_header(std::string& out, char type, std::size_t size) {
  const fmt::format_int digits(size);
  out += type;
  out.append(digits.data(), digits.size());
  out += "\r\n";
}

}  // namespace

std::optional<std::int64_t> Reply::whole_number() const {
  constexpr double largest_exact = 0x1p53;
  if (kind == Kind::integer) return integer;
  double number = 0;
  if (kind != Kind::text || !absl::SimpleAtod(text, &number)) return std::nullopt;
  const bool is_whole = std::abs(number) <= largest_exact && std::trunc(number) == number;
  return is_whole ? std::optional(static_cast<std::int64_t>(number)) : std::nullopt;
}

std::string_view Reply::error_code() const {
  // As Redis Enterprise and some proxies write it.
  if (is_error() && text.starts_with("ERR CROSSSLOT")) return "CROSSSLOT";
  return is_error() ? std::string_view(text).substr(0, text.find(' ')) : std::string_view();
}

bool Reply::is_about_slots() const {
  const std::string_view code = error_code();
  return code == "MOVED" || code == "ASK" || code == "TRYAGAIN" || code == "CROSSSLOT" ||
         (code == "CLUSTERDOWN" && mentions("not served")) ||
         (is_error() && mentions("non local key"));
}

void append_array_header(std::string& out, std::size_t size) { append_header(out, '*', size); }

void append_argument(std::string& out, std::string_view argument) {
  append_header(out, '$', argument.size());
  out += argument;
  out += "\r\n";
}

std::string command(std::initializer_list<std::string_view> arguments) {
  std::string out;
  append_array_header(out, arguments.size());
  for (const std::string_view argument : arguments) append_argument(out, argument);
  return out;
}

ReplyReader::ReplyReader() : reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
}

void ReplyReader::feed(std::string_view bytes) {
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
}

std::optional<Reply> ReplyReader::next() {
  void* raw = nullptr;
  if (redisReaderGetReply(reader_.get(), &raw) != REDIS_OK || raw == nullptr) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner(raw, freeReplyObject);
  return convert(*static_cast<const redisReply*>(raw));
}

bool ReplyReader::broken() const { return reader_->err != 0; }

}  // namespace ratewell::redis
