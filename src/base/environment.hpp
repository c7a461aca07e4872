#pragma once

#include <cstdlib>
#include <string>

namespace ratewell {

/// Empty if it is not set.
inline std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): none is set here
  return value != nullptr ? value : "";
}

}  // namespace ratewell
