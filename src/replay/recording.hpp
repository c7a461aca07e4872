#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "replay/record.hpp"

namespace ratewell::replay {

struct PlacedRecord {
  Record record;
  const std::string* file;
  std::size_t line;
};

/// Every record of the files, in time order, with ties in file order. "-" is standard input.
/// Throws `ConfigError` at the first line that cannot be read.
std::vector<PlacedRecord> read_recording(const std::vector<std::string>& files);

}  // namespace ratewell::replay
