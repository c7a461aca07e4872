#include "base/assert.hpp"

#include <atomic>
#include <cstdlib>
#include <iostream>

#include <fmt/format.h>

namespace ratewell {
namespace {

void report_assertion(const char* condition, std::source_location where) {
  constexpr std::uint64_t most_reports = 10;
  static std::atomic<std::uint64_t> reports = 0;
  if (reports++ < most_reports) {
    std::cerr << fmt::format("ratewell: a bug, please report it: {}:{}: {} does not hold\n",
                             where.file_name(), where.line(), condition);
  }
#ifdef RATEWELL_FATAL_ASSERTIONS
  std::abort();
#endif
}

}  // namespace

AssertionHandler on_failed_assertion = report_assertion;

}  // namespace ratewell
