#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace ratewell {

/// What ties a decision to its request in other logs. Either may be empty.
struct Trace {
  std::string request_id;
  std::string trace_id;
};

/// Null unless there is a decision log, so that a call carries nothing for it.
using MaybeTrace = std::shared_ptr<const Trace>;

/// From the values of the headers X-Request-Id and, as W3C Trace Context has it, traceparent.
inline MaybeTrace trace_from(std::string_view request_id, std::string_view traceparent) {
  constexpr std::size_t longest_id = 128;
  // After the version and a dash.
  const std::string_view trace_id = traceparent.size() > 35 ? traceparent.substr(3, 32) : "";
  const bool is_valid = trace_id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return std::make_shared<Trace>(
      Trace{std::string(request_id.substr(0, longest_id)), std::string(is_valid ? trace_id : "")});
}

}  // namespace ratewell
