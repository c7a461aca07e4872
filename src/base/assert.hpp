#pragma once

#include <source_location>

namespace ratewell {

using AssertionHandler = void (*)(const char* condition, std::source_location where);

/// Logs the failure. In a test build it then aborts; a release goes on, so the code after an
/// assertion must still err on the safe side.
extern AssertionHandler on_failed_assertion;

}  // namespace ratewell

/// For our own bugs, never for what a user or a network can cause. It is checked in every build.
#define RATEWELL_ASSERT(condition)                                                    \
  (__builtin_expect(!(condition), 0)                                                  \
       ? ::ratewell::on_failed_assertion(#condition, std::source_location::current()) \
       : void())
