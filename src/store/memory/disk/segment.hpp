#pragma once

#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "store/memory/slot.hpp"

// A segment is a run of records, each the whole of one state. docs/stored-format.md has the bytes.

namespace ratewell::memory {

void append_record(std::string& segment, const Slot<State>& slot);
/// A record that says that nothing is used.
void append_erasure(std::string& segment, const StateId& id);

/// False if it is malformed from some record on.
bool read_segment(std::string_view segment, absl::FunctionRef<void(Slot<State>&&)> use);

}  // namespace ratewell::memory
