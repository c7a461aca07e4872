#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "replay/formats/json_log.hpp"

namespace ratewell::replay {

/// A line, and what was around it.
struct Layer {
  std::string_view line;
  /// Empty for the outermost.
  std::string_view wrapper{};
};

/// Takes off what Docker, Kubernetes and syslog put around the lines of one file.
class Unwrapper {
 public:
  /// The line itself, and then each that it seems to hold. Empty for part of a line that goes on.
  /// They are valid until the next call.
  std::span<const Layer> unwrap(std::string_view line);

 private:
  struct Inner {
    Layer layer;
    /// Whether a container's runtime wrote it, which splits long lines.
    bool may_be_split = false;
    bool goes_on = false;
  };

  std::optional<Inner> inner_of(std::string_view line);

  std::vector<Layer> layers_;
  Fields fields_;
  JsonLine docker_;
  std::string uncoloured_;
  std::string parts_;
  std::string joined_;
};

}  // namespace ratewell::replay
