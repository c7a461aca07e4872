#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ratewell/clock.hpp"
#include "replay/formats/fields.hpp"
#include "wire/site_request.hpp"

namespace ratewell::replay {

/// The attributes that a request cannot have had unless its line shows them.
struct Coverage {
  bool everything = true;
  bool method = false;
  bool path = false;
  bool query = false;
  bool host = false;
  bool headers = false;

  [[nodiscard]] bool has(std::string_view attribute) const;
};

/// What one line of an access log says, with its escapes undone. What it does not say is empty.
struct LogEntry {
  Time time{};
  /// An address, a host name, or a list as in X-Forwarded-For.
  std::string peer;
  std::string forwarded_for;
  /// The line ends in an address with a port, which is more often a backend's than a client's.
  bool is_forwarded_for_in_doubt = false;
  std::string method;
  std::string host;
  std::string target;
  std::string user;
  /// One that the log has a place for, and the request lacked, is empty.
  std::vector<Header> headers;
  Coverage coverage;
};

/// Overwrites all of `entry` but its time, and keeps its memory.
MaybeFailed fill_entry(const Fields& fields, bool wants_headers, LogEntry& entry);

}  // namespace ratewell::replay
