#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "store/redis/messenger.hpp"

namespace ratewell::redis {

/// Where the processes on one Redis tell each other what they are doing. Use it only on the
/// messenger's thread.
class Bulletin {
 public:
  explicit Bulletin(Messenger& messenger) : messenger_(messenger) {}

  /// Entries are kept for 15 minutes, and the report, unless it is empty, for a few seconds.
  void write(std::vector<std::string> entries, std::string report,
             std::function<void(bool has_arrived)> done);

  struct Item {
    Instant written_at;
    std::string_view text;
  };
  /// Oldest first, and good only during the call that gives them.
  struct News {
    std::vector<Item> entries;
    std::vector<Item> reports;
    /// Otherwise more follows.
    bool is_all;
  };
  /// Gives the entries since the last read, and the current reports. Null if Redis fails.
  void read(std::function<void(const News*)> take);

 private:
  Messenger& messenger_;
  std::int64_t read_up_to_ = 0;
};

}  // namespace ratewell::redis
