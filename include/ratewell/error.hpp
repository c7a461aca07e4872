#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ratewell {

/// Thrown for bad rules or options. Calls on a limiter return `Failed` and never throw this.
class ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Cause : std::uint8_t {
  bad_request,        ///< The request is malformed or out of range. Nothing changed.
  store_unavailable,  ///< Redis did not answer, and `degrade` is off. It may have charged.
  overloaded,         ///< Redis is there, but too busy or unsettled to decide in time.
  store_full,         ///< The memory store has no room for a new subject. Nothing changed.
  foreign_state,      ///< The Redis key holds something this version did not write.
  deadline_exceeded,  ///< The caller's deadline passed before Redis answered or failed.
  conflict,           ///< The reservation's id has ended, or is open at another cost.
  not_found,          ///< No override with that id is in force.
};

/// No decision was reached.
struct Failed {
  Cause cause = Cause::bad_request;
  std::string message;

  bool operator==(const Failed&) const = default;
};

}  // namespace ratewell
