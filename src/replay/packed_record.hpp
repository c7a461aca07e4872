#pragma once

#include <memory>
#include <string>

#include "replay/formats/record.hpp"

namespace ratewell::replay {

/// All of a record but its time, in a few dozen bytes. Millions may wait to be put in order.
class PackedRecord {
 public:
  /// `buffer` only saves allocations.
  PackedRecord(const Record& record, std::string& buffer);

  void unpack_to(Record& record) const;

 private:
  // A string or a vector would add half again.
  using Bytes = char[];  // NOLINT(modernize-avoid-c-arrays)
  std::unique_ptr<Bytes> bytes_;
};

}  // namespace ratewell::replay
