#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "algorithms/state.hpp"
#include "base/result.hpp"
#include "ratewell/clock.hpp"
#include "ratewell/request.hpp"
#include "replay/formats/log_parser.hpp"

namespace ratewell::replay {

/// A request as it was recorded.
struct Record {
  Time time;
  Operation operation = Operation::check;
  Request request;
  Coverage coverage{};
  /// Whether the line says that it must be allowed, or denied.
  std::optional<bool> must_be_allowed{};

  /// Whether the request may have had this attribute, though the line does not show it.
  [[nodiscard]] bool may_hide(std::string_view attribute) const;
};

struct LogOptions {
  /// In place of the known ones.
  std::optional<LineFormat> format{};
  bool uses_forwarded_for = false;
  std::vector<IpRange> trusted_proxies{};
};

/// What the summary says of a line.
struct LineNotes {
  std::string_view format;
  /// The client was to come from X-Forwarded-For, and is the peer for lack of it.
  bool lacks_forwarded_for = false;
  /// The client looks like a proxy, and X-Forwarded-For names someone behind it.
  bool ignores_forwarded_for = false;
};

/// Turns the lines of one file into records.
class RecordParser {
 public:
  /// Both must outlive it.
  RecordParser(const RuleSet& rules, const LogOptions& options)
      : rules_(rules),
        options_(options),
        log_(options.format ? &*options.format : nullptr, rules.reads_headers()) {}

  /// Overwrites `record`. Nothing for a line that holds none, such as a header.
  Result<std::optional<LineNotes>> parse(std::string_view line, Record& record);

 private:
  MaybeFailed choose_client(LogEntry& entry, LineNotes& notes) const;
  MaybeFailed convert(const LogEntry& entry, Record& record) const;

  const RuleSet& rules_;
  const LogOptions& options_;
  LogParser log_;
};

}  // namespace ratewell::replay
