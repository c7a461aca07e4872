#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <queue>
#include <string>
#include <tuple>
#include <vector>

#include "ratewell/decision.hpp"
#include "replay/formats/line_reader.hpp"
#include "replay/formats/record.hpp"
#include "replay/packed_record.hpp"

namespace ratewell::replay {

struct LineCounts {
  /// Without blank ones and headers.
  std::uint64_t read = 0;
  /// How many were in each format.
  std::map<std::string, std::uint64_t, std::less<>> formats{};
  std::uint64_t unreadable = 0;
  /// The first few of those, as "file:line: cause".
  std::vector<std::string> examples{};
  /// The gzip files that ended too soon.
  std::vector<std::string> cut_short{};
  /// Too far out of order, and so given the current time.
  std::uint64_t stragglers = 0;
  std::uint64_t without_forwarded_for = 0;
  std::uint64_t unused_forwarded_for = 0;
  std::uint64_t expectations_met = 0;
  std::uint64_t expectations_missed = 0;

  /// Any line of a test may be what a later expectation rests on.
  [[nodiscard]] bool is_failed_test() const {
    return expectations_missed > 0 ||
           (expectations_met > 0 && (unreadable > 0 || !cut_short.empty()));
  }
};

/// The records of several files as one stream, in time order with ties in file order. It holds only
/// the last ten minutes of them. Throws `ConfigError` for a file with no readable line.
class Recording {
 public:
  /// Is told "file:line: cause" of each line whose `expect` is not met, or that cannot be read.
  using OnMiss = std::function<void(const std::string&)>;

  /// "-" is standard input.
  Recording(const std::vector<std::string>& files, const RuleSet& rules, LogOptions options,
            OnMiss on_miss);

  /// Valid until the next call. Null at the end.
  const Record* next();
  /// Counts the last record as unreadable after all.
  void reject(const Failed& why);
  /// Compares the decision on the last record with what that expects, if anything.
  void compare(const Decision& decision);

  /// Where the last record came from.
  [[nodiscard]] const std::string& file() const { return sources_[current_.source].lines.file(); }
  [[nodiscard]] std::size_t line() const { return current_.line; }
  [[nodiscard]] const LineCounts& counts() const { return counts_; }

 private:
  struct Source {
    LineReader lines;
    RecordParser parser;
    Time last_time{};
    /// The earlier of its last two times, so that one line from the future moves nothing.
    Time reached{};
    std::uint64_t usable = 0;
    std::string first_problem{};
  };
  struct Place {
    Time time;
    std::size_t line = 0;
    std::uint32_t source = 0;
    bool is_straggler = false;
  };
  struct Held {
    Place place;
    PackedRecord record;
    bool operator>(const Held& other) const {
      return std::tie(place.time, place.source, place.line) >
             std::tie(other.place.time, other.place.source, other.place.line);
    }
  };
  template <class T>
  using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  [[nodiscard]] const Held& first_held() const { return held_.begin()->second.top(); }
  void read_ahead();
  bool read_one(std::size_t index);
  void count(const LineNotes& notes);
  void note_end(Source& source);
  void note_unreadable(Source& source, std::size_t line, const Failed& why);
  void note_miss(const Source& source, std::size_t line, std::string_view cause);
  static void expect_usable(const Source& source);

  LogOptions options_;
  OnMiss on_miss_;
  std::vector<Source> sources_;
  /// Those with lines left, by the time that they have reached.
  LeastFirst<std::pair<Time, std::size_t>> open_;
  /// By the second, since small heaps stay in the cache.
  std::map<std::chrono::sys_seconds, LeastFirst<Held>> held_;
  Place current_;
  Record current_record_;
  /// These two keep their memory from line to line.
  Record parsed_;
  std::string packing_buffer_;
  LineCounts counts_;
};

}  // namespace ratewell::replay
