#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "algorithms/state.hpp"
#include "base/result.hpp"
#include "ratewell/clock.hpp"
#include "ratewell/request.hpp"
#include "replay/formats/common_log.hpp"

namespace ratewell::replay {

/// A request as it was recorded.
struct Record {
  Time time;
  Operation operation = Operation::check;
  Request request;
  Unrecorded unrecorded = nothing_unrecorded;
  /// The client was to come from X-Forwarded-For, and is the peer for lack of it.
  bool lacks_forwarded_for = false;
  /// Whether the line says that it must be allowed, or denied.
  std::optional<bool> must_be_allowed{};
};

struct ClientSource {
  bool is_forwarded_for = false;
  std::vector<IpRange> trusted_proxies{};
};

/// Reads a line in any of the formats.
class RecordParser {
 public:
  RecordParser(const RuleSet& rules, ClientSource clients)
      : rules_(rules), clients_(std::move(clients)) {}

  /// Overwrites `record`. The line is not blank.
  MaybeFailed parse(std::string_view line, Record& record);

 private:
  MaybeFailed convert_entry(Record& record);

  const RuleSet& rules_;
  ClientSource clients_;
  CommonLogParser common_log_;
  LogEntry entry_;
};

}  // namespace ratewell::replay
