#pragma once

#include <string>
#include <vector>

#include "ratewell/clock.hpp"
#include "rules/native/resolve.hpp"
#include "wire/site_request.hpp"

namespace ratewell::replay {

/// What one line of an access log says, with its escapes undone. What it does not say is empty.
struct LogEntry {
  Time time{};
  /// An address, a host name, or a list as in X-Forwarded-For.
  std::string peer;
  std::string method;
  std::string host;
  std::string target;
  std::string user;
  std::vector<Header> headers;
  Unrecorded unrecorded = nothing_unrecorded;

  /// Keeps the memory, for the next line.
  void clear() {
    for (std::string* text : {&peer, &method, &host, &target, &user}) text->clear();
    headers.clear();
  }
};

/// Every access log has these.
inline bool is_in_request_line(std::string_view attribute) {
  return attribute == "method" || attribute == "path" || attribute.starts_with("query.");
}

}  // namespace ratewell::replay
