#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include <boost/json/basic_parser_impl.hpp>

namespace ratewell {

/// The part of a handler for Boost's JSON parser that is always the same. A text may come in parts.
class JsonEvents {
 public:
  using Error = boost::system::error_code;
  using Text = boost::json::string_view;

  static constexpr std::size_t max_array_size = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t max_object_size = max_array_size;
  static constexpr std::size_t max_string_size = max_array_size;
  static constexpr std::size_t max_key_size = max_array_size;

  bool on_key_part(Text part, std::size_t /*size*/, Error& /*error*/) { return gather(part); }
  bool on_string_part(Text part, std::size_t /*size*/, Error& /*error*/) { return gather(part); }
  bool on_number_part(Text part, Error& /*error*/) { return gather(part); }

  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_array_end(std::size_t /*size*/, Error& /*error*/) { return true; }
  static bool on_comment_part(Text /*part*/, Error& /*error*/) { return true; }
  static bool on_comment(Text /*part*/, Error& /*error*/) { return true; }

 protected:
  std::string gathered(std::string_view last) {
    parts_ += last;
    return std::exchange(parts_, {});
  }

 private:
  bool gather(std::string_view part) {
    parts_ += part;
    return true;
  }

  std::string parts_;
};

}  // namespace ratewell
