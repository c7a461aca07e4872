#pragma once

#include <span>
#include <string_view>

// The files of this folder, embedded by the build.

namespace ratewell::pages {

struct File {
  std::string_view name;
  std::string_view content;
};

extern const std::string_view dashboard;

/// Every script and style sheet.
std::span<const File> assets();

/// With its style and scripts inside it, and {{summary}} where its data goes.
extern const std::string_view report;

}  // namespace ratewell::pages
